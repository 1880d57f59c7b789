#include "resolve/spread_quantization.h"

/* The first word stands: the file's own, then a producer's, then a reader's. */
static void offer(facts *f, value_id id, const quantization *q)
{
    if (id != NO_VALUE && q && !f->values[id].quantization && f->values[id].dtype == q->storage)
        f->values[id].quantization = q;
}

static value_id first_output(const node *n)
{
    return n->outputs.count > 0 ? n->outputs.items[0] : NO_VALUE;
}

static nnprobe_status cross_view(facts *f, const node *n, bool forward, nnprobe_error *err)
{
    const node_traits *traits = f->nodes[n->serial].traits;
    value_id from = forward ? node_input(n, 0) : first_output(n);
    value_id to = forward ? first_output(n) : node_input(n, 0);
    if (traits->role != ROLE_VIEW || from == NO_VALUE || to == NO_VALUE)
        return NNPROBE_OK;
    const quantization *q = f->values[from].quantization;
    if (!q || f->values[to].quantization)
        return NNPROBE_OK;
    if (q->count == 1 || (traits->transpose.rank == 0 &&
                          shape_equal(&f->values[from].shape, &f->values[to].shape))) {
        offer(f, to, q);
    } else if (q->block_size == 0 && q->axis >= 0 && q->axis < traits->transpose.rank) {
        quantization *moved = arena_copy(&f->arena, q, 1, sizeof *q);
        TRY_ALLOC(moved, err);
        permutation inverse = permutation_inverse(&traits->transpose);
        moved->axis = forward ? inverse.axes[q->axis] : traits->transpose.axes[q->axis];
        offer(f, to, moved);
    }
    return NNPROBE_OK;
}

nnprobe_status spread_quantization(facts *f, nnprobe_error *err)
{
    for (size_t g = 0; g < f->model->graphs.count; g++) {
        const node_list *order = session_order(f->session, f->model->graphs.items[g]);
        for (size_t i = 0; i < order->count; i++) {
            const node *n = order->items[i];
            offer(f, first_output(n), f->nodes[n->serial].traits->output_quantization);
            TRY(cross_view(f, n, true, err));
        }
        for (size_t i = order->count; i-- > 0;) {
            const node *n = order->items[i];
            const node_traits *traits = f->nodes[n->serial].traits;
            offer(f, node_input(n, 0), traits->input_quantization);
            offer(f, node_input(n, traits->layer.weight_input), traits->layer.weight_quantization);
            offer(f, node_input(n, (size_t)traits->layer.bias_input),
                  traits->layer.bias_quantization);
            TRY(cross_view(f, n, false, err));
        }
    }
    return NNPROBE_OK;
}
