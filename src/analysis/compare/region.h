/* The nodes that make one tensor from given earlier ones. */
#ifndef ANALYSIS_COMPARE_REGION_H
#define ANALYSIS_COMPARE_REGION_H

#include "analysis/compare/tape.h"

typedef struct region {
    value_id target;
    node_list nodes; /* In running order. */
    id_list leaves;  /* What it needs from outside, constants aside. */
    size_t layer_count;
    size_t compute_count; /* Nodes that do more than rearrange or convert. */
    /* The layer whose result the target is, give or take its bias and an activation; or NULL. */
    const node *last_layer;
    /* The node that people would name: that layer, else the last one that computes. */
    const node *main_node;
    const node *last_step; /* The last that computes, or NULL. */
} region;

typedef bool region_boundary(const void *context, value_id id);

/* Walks back from `target`, stopping at inputs and at the tensors that `stops_at` picks. Gives up,
 * with out->target set to NO_VALUE, past `node_limit` nodes. */
nnprobe_status region_find(const flow *f, value_id target, region_boundary *stops_at,
                           const void *context, size_t node_limit, arena *a, region *out,
                           nnprobe_error *err);
nnprobe_status region_copy(arena *a, const region *r, region *out, nnprobe_error *err);
/* The real values that a region's target can take, by its quantization and its activation. */
void region_bounds(const flow *f, const region *r, double *low, double *high);
/* Runs the nodes whose results `on` does not hold yet. It must hold the leaves. A layer's result
 * may be taken from `untouched`, unless that is NULL. */
nnprobe_status region_run(const flow *f, const region *r, run *on, tape *untouched,
                          nnprobe_error *err);
/* Drops the results of its nodes from this place on. */
void region_drop_from(const region *r, size_t place, run *on);
/* Drops the leaves and results from `on`. */
void region_clear(const flow *f, const region *r, run *on);

#endif
