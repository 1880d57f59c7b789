/* Checks an output against a stored array, a sample at a time. */
#ifndef ANALYSIS_RUN_EXPECT_H
#define ANALYSIS_RUN_EXPECT_H

#include "analysis/run/expected_files.h"
#include "formats/arrays/array_file.h"

/* Elements agree if |actual - expected| <= absolute + relative * |expected|. A negative figure
 * stands for the default, which is 0 between integers. */
typedef struct tolerance {
    double absolute, relative;
} tolerance;

typedef struct difference {
    size_t sample, position;
    shape shape;
    double actual, expected;
    double size; /* Infinite where only one of them is a finite number. */
} difference;

typedef struct expectation {
    const char *path; /* NULL if the output is not checked. */
    tolerance tolerance;
    bool is_dequantized;
    uint64_t compared, differing, shared_nans;
    double largest_error;
    difference worst;   /* Of the differing elements. */
    const char *misfit; /* How the shapes disagree, or NULL. */

    array_file file;
    dim rows_left; /* Along the array's first axis. */
} expectation;

/* It must be closed even if this fails. */
nnprobe_status expectation_open(expectation *e, const expected_array *array, tolerance given,
                                nnprobe_error *err);
/* `q` says how the output is quantized, or is NULL. */
nnprobe_status expectation_check(expectation *e, size_t sample, const tensor *output,
                                 const quantization *q, arena *a, nnprobe_error *err);
/* After the last sample: what is left of the array is a difference. */
nnprobe_status expectation_end(expectation *e, size_t sample_count, arena *a, nnprobe_error *err);
void expectation_close(expectation *e);

static inline bool expectation_fails(const expectation *e)
{
    return e->misfit || e->differing > 0;
}

#endif
