/* Which nodes read each value. */
#ifndef ANALYSIS_USERS_H
#define ANALYSIS_USERS_H

#include "graph/order.h"

/* One list per value_id, of the nodes of `g`, each once and in file order. */
nnprobe_status users_of_values(const model *m, const graph *g, arena *a, node_list **out,
                               nnprobe_error *err);

#endif
