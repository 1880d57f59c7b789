/* Finds where NaN or infinity first appears. */
#ifndef ANALYSIS_RUN_FINITE_H
#define ANALYSIS_RUN_FINITE_H

#include "analysis/run/glimpse.h"

typedef struct finite_check {
    bool allows_infinity;
    /* The rest is set by the first find, at which each function fails as cancelled. */
    bool has_found;
    const node *node; /* NULL if it was fed. */
    size_t sample;
    glimpse tensor;
    size_t position; /* Of the first such element. */
    glimpse_list node_inputs;
} finite_check;

/* Nodes on constants alone, which a run passes over. Stored infinities are in order, as bounds
 * and masks, so a node is blamed only if it reads none. */
nnprobe_status finite_check_folded(finite_check *c, const viewpoint *v, nnprobe_error *err);
nnprobe_status finite_check_inputs(finite_check *c, const viewpoint *v, nnprobe_error *err);
nnprobe_status finite_check_node(finite_check *c, const viewpoint *v, const node *n,
                                 nnprobe_error *err);

#endif
