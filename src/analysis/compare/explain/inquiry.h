/* The search for one segment's cause. Each proposer suggests edits; the inquiry runs them, and
 * keeps the first that brings the error down to the floor, or else the one that comes closest.
 *
 * The first failure sticks, and after it nothing more is tried. */
#ifndef ANALYSIS_COMPARE_EXPLAIN_INQUIRY_H
#define ANALYSIS_COMPARE_EXPLAIN_INQUIRY_H

#include "analysis/compare/explain/explanation.h"
#include "analysis/compare/policy.h"

typedef struct inquiry {
    const pairing *pairing;
    const pair *pair;
    rig *rig;
    const scene *scenes;
    size_t scene_count;
    const logger *log;
    arena *kept, scratch;
    tensor_list *owned;
    residual floors[MOST_PROBES], total; /* Without edits. */
    size_t tries_left;
    edit_list applied[SIDES]; /* From earlier rounds, each of which removed part of the error. */
    double least_error, least_peak;
    bool is_faint, is_proved;
    bool wants_proof; /* For now, only what reaches the floor counts. */
    explanation best;
    /* From stored numbers alone, in case no edit helps. */
    explanation fallback;
    nnprobe_status status;
    nnprobe_error *err;
} inquiry;

static inline const flow *inquiry_flow(const inquiry *q, int which)
{
    return q->pairing->flows[which];
}

static inline bool inquiry_is_open(const inquiry *q)
{
    return q->status == NNPROBE_OK && !q->is_proved && q->tries_left > 0;
}

/* True if `status` is NNPROBE_OK and nothing has failed before. */
bool inquiry_check(inquiry *q, nnprobe_status status);
/* Zeroed memory that lasts as long as the explanation; NULL after failing. */
void *inquiry_alloc(inquiry *q, size_t count, size_t size);
/* Makes the rig hold both regions' tensors on one scene. False if they cannot be run. */
bool inquiry_run(inquiry *q, size_t scene);
/* True if these edits to one side are the best so far. The caller then says what they mean. */
bool inquiry_try(inquiry *q, int which, const edit *edits, size_t count);
/* The same for a correction of the results, by scene, that has fitted `fitted` numbers. */
bool inquiry_try_results(inquiry *q, const results *corrected, double fitted);
/* Fills in q->best, or q->fallback. `message` is used up. `change` is copied. */
void inquiry_conclude(inquiry *q, const char *cause, const node *ours, const node *theirs,
                      const char *change, text *message);
void inquiry_suspect(inquiry *q, const char *cause, const node *ours, const node *theirs,
                     text *message);
/* A constant's real values, or a held tensor's. False, with *out empty, if it has none. */
bool inquiry_reals(inquiry *q, int which, value_id id, tensor *out);

/* Its next node from *place on that does more than rearrange or convert; or NULL. */
const node *next_computing(const flow *f, const region *r, size_t *place);

/* The proposers. */
void propose_preprocessing(inquiry *q);
void propose_widening(inquiry *q);
void propose_twin_settings(inquiry *q);
void propose_layer_weights(inquiry *q);
void propose_rotation(inquiry *q);
void propose_constants(inquiry *q);
void propose_gate_order(inquiry *q);
void propose_clamp(inquiry *q);
void propose_bias_shift(inquiry *q);
void propose_shift(inquiry *q);
void propose_layout(inquiry *q);
void propose_missing_step(inquiry *q);
void propose_settings(inquiry *q);
void propose_their_settings(inquiry *q);
void propose_extra_step(inquiry *q);
void propose_gain(inquiry *q);

/* True, with a message, if the layer's bias is at the end of int32. */
bool describe_saturated_bias(inquiry *q, const node *layer, text *out);
/* True, with a message, if `ours` is `theirs` with each colour scaled, shifted or exchanged. */
bool describe_preprocessing(const tensor *ours, const tensor *theirs, int axis, text *out);
/* True for a tensor between an input and a first layer. */
bool is_preprocessed(const flow *f, value_id id);
/* The sum of squared errors once both are sorted. NaN if their extreme values differ, or on
 * failure. */
double sorted_error(inquiry *q, const tensor *ours, const tensor *theirs);
/* Each order of the axes in turn, starting from the identity. False after the last. */
bool next_order(permutation *p);
/* Orders that differ only in where they put axes of size 1 move the same elements. This is true
 * for one of them, unless they move none. */
bool is_new_order(const permutation *order, const shape *s);
/* ": axes 1 and 2 are swapped", or nothing if more than two differ. */
void write_swapped_axes(const permutation *given, const permutation *right, text *out);

#endif
