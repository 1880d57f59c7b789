/* Runs both regions of a pair on a scene, with or without edits, and measures the residual. Each
 * thread has a rig of its own. */
#ifndef ANALYSIS_COMPARE_MEASURE_RIG_H
#define ANALYSIS_COMPARE_MEASURE_RIG_H

#include "analysis/compare/measure/residual.h"
#include "analysis/compare/measure/scene.h"
#include "analysis/edits/edit.h"

#define LARGEST_HALF 65504.0F

typedef struct rig {
    const pairing *pairing;
    thread_pool *pool; /* May be NULL. */
    run *runs[SIDES], *twins[SIDES];
    const pair *pair; /* Whose tensors the runs hold; or NULL. */
    results results;  /* Of the last measurement; empty if the shapes differed. */
    /* Both regions have run, and the runs hold all their tensors. */
    bool holds_both;
    /* For pairing: infinity is right where float16 cannot hold the reference's value. Otherwise an
     * overflow would fit every partner equally badly. */
    bool forgives_overflow;
} rig;

/* The caller frees it even on failure. */
nnprobe_status rig_create(const pairing *p, thread_pool *pool, rig *out, nnprobe_error *err);
void rig_free(rig *r);
/* Drops what the last call left. Every call begins with this. */
void rig_clear(rig *r);
/* Runs one side alone, and gives its result, which the rig holds. `edits` may be NULL. */
nnprobe_status rig_run(rig *r, const scene *s, int which, const edit_list *edits,
                       const tensor **out, nnprobe_error *err);
/* `edits` is by side, or NULL for none. With edits, even empty ones, both regions do run, and the
 * floor is only that of a single step. A region that cannot run on the scene fails the call. */
nnprobe_status rig_measure(rig *r, const scene *s, const edit_list *edits, arena *a, residual *out,
                           nnprobe_error *err);
/* How the pair's residual is split into channels. */
channel_split pair_split(const pairing *p, const pair *x, const shape *s);

#endif
