/* What each node made, in the order in which they finished. A zeroed log is empty. */
#ifndef ANALYSIS_RUN_STEP_LOG_H
#define ANALYSIS_RUN_STEP_LOG_H

#include "analysis/run/glimpse.h"

typedef struct logged_step {
    const node *node;
    int64_t start, duration; /* In nanoseconds; the start counts from that of the sample. */
    glimpse_list outputs;
} logged_step;

typedef struct step_log {
    LIST_OF(logged_step) steps;
    size_t nested_count; /* Of steps in subgraphs, logged or not. */
} step_log;

/* A loop may go round any number of times. */
enum { MOST_NESTED_STEPS = 10000 };

nnprobe_status step_log_add(step_log *log, const viewpoint *v, const node *n, int64_t sample_start,
                            nnprobe_error *err);

#endif
