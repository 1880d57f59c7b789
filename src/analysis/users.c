#include "analysis/users.h"

nnprobe_status users_of_values(const model *m, const graph *g, arena *a, node_list **out,
                               nnprobe_error *err)
{
    TRY_ALLOC(*out = ARENA_NEW(a, node_list, m->values.count), err);
    for (const node *n = g->nodes; n < g->nodes + g->node_count; n++) {
        for (size_t i = 0; i < node_read_count(n); i++) {
            node_list *users = node_read(n, i) == NO_VALUE ? NULL : &(*out)[node_read(n, i)];
            if (users && (users->count == 0 || users->items[users->count - 1] != n))
                TRY_ALLOC(LIST_PUSH(a, users, n), err);
        }
    }
    return NNPROBE_OK;
}
