#include "resolve/unscaled.h"

static const node *first_unscaled(const facts *f)
{
    for (size_t g = 0; g < f->model->graphs.count; g++) {
        const graph *own = f->model->graphs.items[g];
        for (size_t i = 0; i < own->node_count; i++)
            if (f->nodes[own->nodes[i].serial].traits.lacks_scales)
                return &own->nodes[i];
    }
    return NULL;
}

nnprobe_status facts_require_common_measure(const facts *a, const facts *b, nnprobe_error *err)
{
    const node *in_a = first_unscaled(a), *in_b = first_unscaled(b);
    if (!in_a == !in_b)
        return NNPROBE_OK;
    return error_unsupported(err,
                             "%s: node %s computes on integers for which the file states no "
                             "scales, so they cannot be compared with the values of %s; give both "
                             "models the same integers with `run`",
                             (in_a ? a : b)->model->path, node_label(in_a ? in_a : in_b).text,
                             (in_a ? b : a)->model->path);
}
