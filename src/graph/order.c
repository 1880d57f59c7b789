#include "graph/order.h"

enum visit_state { UNSEEN, WAITING, PLACED };

typedef struct visit {
    const node *node;
    size_t next_read;
} visit;

static nnprobe_status sort(const model *m, const graph *g, arena *scratch, node_list *out,
                           nnprobe_error *err)
{
    uint8_t *states = ARENA_NEW(scratch, uint8_t, g->node_count);
    visit *stack = ARENA_NEW(scratch, visit, g->node_count);
    TRY_ALLOC(states && stack, err);
    for (size_t start = 0; start < g->node_count; start++) {
        if (states[start] != UNSEEN)
            continue;
        size_t depth = 0;
        stack[depth++] = (visit){&g->nodes[start], 0};
        states[start] = WAITING;
        while (depth > 0) {
            visit *top = &stack[depth - 1];
            if (top->next_read == node_read_count(top->node)) {
                states[top->node->index] = PLACED;
                out->items[out->count++] = top->node;
                depth--;
                continue;
            }
            value_id id = node_read(top->node, top->next_read++);
            const node *producer = id == NO_VALUE ? NULL : model_value(m, id)->producer;
            if (!producer || producer->owner != g || states[producer->index] == PLACED)
                continue;
            if (states[producer->index] == WAITING)
                return error_invalid(err, "node %s: the graph has a cycle through \"%s\"",
                                     node_label(top->node).text, model_value(m, id)->name);
            states[producer->index] = WAITING;
            stack[depth++] = (visit){producer, 0};
        }
    }
    return NNPROBE_OK;
}

nnprobe_status graph_order(const model *m, const graph *g, arena *a, node_list *out,
                           nnprobe_error *err)
{
    *out = (node_list){ARENA_NEW(a, const node *, g->node_count), 0, g->node_count};
    TRY_ALLOC(out->items, err);
    arena scratch = {0};
    nnprobe_status status = sort(m, g, &scratch, out, err);
    arena_free(&scratch);
    return status;
}
