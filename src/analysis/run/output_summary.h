/* What is shown of an output. */
#ifndef ANALYSIS_RUN_OUTPUT_SUMMARY_H
#define ANALYSIS_RUN_OUTPUT_SUMMARY_H

#include "analysis/statistics.h"
#include "graph/quantization.h"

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

/* Samples come in order. The caller sets the name and the quantization. */
nnprobe_status output_summary_add(output_summary *summary, size_t sample, const tensor *t,
                                  nnprobe_error *err);

#endif
