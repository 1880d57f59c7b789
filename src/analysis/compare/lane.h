/* Measures every pair on one sample. Both models advance in step, and a tensor is freed once no
 * later pair needs it. Each thread has a lane of its own. */
#ifndef ANALYSIS_COMPARE_LANE_H
#define ANALYSIS_COMPARE_LANE_H

#include "analysis/compare/compare.h"
#include "analysis/compare/feed.h"
#include "analysis/compare/local_run.h"

/* For each value of one model: whether any pair reads it, and the last one that does. */
typedef struct lifetimes {
    bool *wanted;
    size_t *last_pair;
} lifetimes;

typedef struct schedule {
    const pairing *pairing;
    compare_depth depth;
    size_t *first_screened; /* By pair. */
    lifetimes reference, candidate;
} schedule;

nnprobe_status schedule_create(const pairing *p, arena *a, schedule *out, nnprobe_error *err);
/* Empty figures for every pair. */
nnprobe_status schedule_new_stats(const schedule *s, arena *a, pair_stats **out,
                                  nnprobe_error *err);

typedef struct lane {
    const schedule *schedule;
    local_run local;
    sample_tapes tapes;
    size_t sample_number;
    pair_stats *stats; /* By pair: of the last sample. */
} lane;

/* The caller frees the lane even on failure. */
nnprobe_status lane_create(const schedule *s, thread_pool *pool, arena *a, lane *out,
                           nnprobe_error *err);
void lane_free(lane *l);
/* `number` counts the samples from 0. */
nnprobe_status lane_measure(lane *l, const sample *s, size_t number, nnprobe_error *err);

#endif
