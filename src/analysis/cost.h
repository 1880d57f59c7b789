/* What a graph costs to store and to run. A figure that cannot be known is DIM_UNKNOWN, never 0. */
#ifndef ANALYSIS_COST_H
#define ANALYSIS_COST_H

#include "analysis/survey.h"

typedef struct stored_total {
    const char *type; /* A dtype's name, or that of an encoding in blocks. */
    size_t tensors;
    dim elements, bytes;
} stored_total;

typedef struct node_cost {
    const node *node;
    dim macs, parameters;
} node_cost;

enum { HEAVIEST_COUNT = 5 };

typedef struct graph_cost {
    /* Of the whole model for the main graph. Data that tensors share counts once. */
    LIST_OF(stored_total) stored; /* The most bytes first. */
    dim parameters, parameter_bytes;
    dim macs, known_macs;
    size_t unknown_nodes;
    /* The most that is alive at once, inputs included, if no node works in place. */
    dim peak_bytes;
    const node *peak_node;
    node_cost heaviest[HEAVIEST_COUNT];
    size_t heaviest_count;
} graph_cost;

nnprobe_status graph_cost_of(survey *s, graph_cost *out, nnprobe_error *err);
dim node_macs(const survey *s, const node *n);
/* DIM_UNKNOWN unless both are numbers. */
dim cost_add(dim a, dim b);

#endif
