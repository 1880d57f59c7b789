/* Choosing graphs, nodes and values by what the user types. A selector is a name, a glob, #12,
 * #3..9, op:Conv or module:encoder.layer.0. */
#ifndef GRAPH_SELECTOR_H
#define GRAPH_SELECTOR_H

#include "graph/order.h"

/* By a signature's name, a graph's name or its number. NULL gives the main graph. */
nnprobe_status select_graph(const model *m, const char *choice, const graph **out,
                            nnprobe_error *err);

/* Both give what any of the selectors picks, in file order, or everything if there are none. They
 * fail if a selector picks nothing.
 *
 * A name picks the node of that name, or else the node that makes the tensor of that name, or else
 * those that read it. */
nnprobe_status select_nodes(const model *m, const graph *g, const char *const *selectors,
                            size_t count, arena *a, node_list *out, nnprobe_error *err);
/* A name or a number picks that tensor. Failing that, and for op: and module:, a selector picks
 * the inputs and outputs of the nodes that it picks. */
nnprobe_status select_values(const model *m, const graph *g, const char *const *selectors,
                             size_t count, arena *a, id_list *out, nnprobe_error *err);
/* A name or a glob picks tensors, in any graph. Failing that, and for #12, op: and module:, a
 * selector picks the outputs of the main graph's nodes that it picks. */
nnprobe_status select_results(const model *m, const char *const *selectors, size_t count, arena *a,
                              id_list *out, nnprobe_error *err);

#endif
