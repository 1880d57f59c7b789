/* Where the time of a run goes, summed over its samples. */
#ifndef ANALYSIS_RUN_TIMING_H
#define ANALYSIS_RUN_TIMING_H

#include "exec/run.h"

/* Of one node, of all nodes of one operator, or of the whole model. */
typedef struct time_sum {
    const node *node; /* The first of them. */
    size_t node_count;
    int64_t calls;
    int64_t nanoseconds; /* Without the nodes of subgraphs, which have their own sums. */
    double macs;         /* Where they are known. */
    bool lacks_macs;
} time_sum;

typedef struct time_sums {
    time_sum *items;
    size_t count, capacity;
} time_sums;

typedef struct timing {
    time_sums nodes; /* By serial until timing_finish; then those that ran, the slowest first. */
    time_sums operators;
    time_sum total;
    int64_t preparing; /* Nanoseconds spent on planning nodes and packing weights. */
    size_t peak_bytes; /* The most that the run held in tensors between nodes. */
    const node *peak_node;
    int64_t peak_process_bytes; /* -1 where the system does not say. */
} timing;

nnprobe_status timing_start(timing *t, const model *m, arena *a, nnprobe_error *err);
void timing_add(timing *t, const node *n, const node_usage *used);
nnprobe_status timing_finish(timing *t, arena *a, nnprobe_error *err);

#endif
