/* Runs a model over a series of samples, summarises its outputs and saves what is asked for. */
#ifndef ANALYSIS_RUN_MODEL_H
#define ANALYSIS_RUN_MODEL_H

#include "analysis/statistics.h"
#include "base/progress.h"
#include "inputs/samples.h"

typedef struct run_request {
    const sample_options *samples;
    const char *output_path, *trace_path; /* May be NULL. */
    bool dequantizes;
    size_t threads;
    const progress *progress;
} run_request;

enum { PREVIEW_LENGTH = 10, TOP_LENGTH = 5, WINNER_COUNT = 20 };

typedef struct ranked_value {
    size_t index;
    double value;
} ranked_value;

typedef struct preview {
    double first[PREVIEW_LENGTH];
    ranked_value top[TOP_LENGTH];
    size_t seen, top_count;
} preview;

typedef struct output_summary {
    const char *name;
    statistics statistics;            /* Over all samples. */
    const quantization *quantization; /* Of the values here; NULL if they are real. */
    size_t winners[WINNER_COUNT];     /* Where the highest value lies, in the first samples. */
    /* Of the first sample. */
    dtype dtype;
    shape shape;
    preview preview;
} output_summary;

typedef struct run_result {
    size_t sample_count, traced_count;
    bool is_random;
    output_summary *outputs; /* One per output of the main graph. */
    string_list notes;
} run_result;

/* The result lives in `a`, and borrows from the model. */
nnprobe_status run_model(const model *m, const run_request *request, arena *a, run_result *out,
                         nnprobe_error *err);

#endif
