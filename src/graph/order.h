/* The order in which a graph's nodes can run. */
#ifndef GRAPH_ORDER_H
#define GRAPH_ORDER_H

#include "graph/model.h"

typedef struct node_list {
    const node **items;
    size_t count, capacity;
} node_list;

/* The file's order, except that a node whose inputs are not ready waits for their producers.
 * Fails on a cycle. */
nnprobe_status graph_order(const model *m, const graph *g, arena *a, node_list *out,
                           nnprobe_error *err);

#endif
