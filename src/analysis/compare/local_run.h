/* Runs the two regions of a pair on the same inputs: the reference's tensors at the pair's sources,
 * as the candidate would store them. A fault upstream then reaches neither region, and the loss of
 * storing a tensor is charged to its producer alone. */
#ifndef ANALYSIS_COMPARE_LOCAL_RUN_H
#define ANALYSIS_COMPARE_LOCAL_RUN_H

#include "analysis/compare/crossing.h"
#include "analysis/compare/pair_stats.h"
#include "analysis/compare/tape.h"

/* Both models' untouched runs on one sample. */
typedef struct sample_tapes {
    tape reference, candidate;
    /* By the candidate's value, the sources already brought into its form. NULL while pairing. */
    tensor *injected;
} sample_tapes;

typedef struct local_run {
    const pairing *pairing;
    run *own, *shadow;
    bool has_restored; /* The shadow holds the sources of the last own region. */
} local_run;

/* The caller frees it even on failure. */
nnprobe_status local_run_create(const pairing *p, thread_pool *pool, local_run *out,
                                nnprobe_error *err);
void local_run_free(local_run *l);

/* Sets the leaves of the candidate's region, and runs it. */
nnprobe_status local_run_own(local_run *l, const region *own, sample_tapes *tapes, arena *a,
                             region_result *out, nnprobe_error *err);
/* After local_run_own; may be called for several partners, which then share their work. */
nnprobe_status local_run_shadow(local_run *l, const pair *x, const region_result *own,
                                sample_tapes *tapes, arena *a, region_result *out,
                                nnprobe_error *err);
/* Drops what the calls above left, also after a failure. */
void local_run_clear(local_run *l, const pair *x);

#endif
