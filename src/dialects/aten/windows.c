#include "dialects/aten/windows.h"

#include "dialects/aten/arguments.h"

channel_order aten_channels(const planner *p)
{
    return strncmp(p->node->op, "circle_custom.", strlen("circle_custom.")) == 0 ? CHANNELS_LAST
                                                                                 : CHANNELS_FIRST;
}

const slot *aten_batched(planner *p, const slot *x, int spatial_rank)
{
    aten_needs_rank(p, x, spatial_rank + 1, spatial_rank + 2);
    if (x->shape.rank != spatial_rank + 2)
        return plan_unsqueeze(p, x, 0);
    p->traits.channels = aten_channels(p);
    return x;
}

const slot *aten_unbatched(planner *p, const slot *y)
{
    bool added[MAX_RANK] = {y->shape.rank > plan_input(p, 0)->shape.rank};
    return plan_squeeze(p, y, added);
}

void aten_read_window(planner *p, window *w)
{
    const attribute *padding = arg_literal(p, "padding");
    bool is_named = padding && padding->kind == ATTRIBUTE_STRINGS && !padding->is_list;
    arg_per_axis(p, "stride", w->rank, w->stride);
    arg_per_axis(p, "dilation", w->rank, w->dilation);
    if (!is_named) {
        arg_per_axis(p, "padding", w->rank, w->pad_before);
        memcpy(w->pad_after, w->pad_before, sizeof w->pad_after);
    } else if (ARG_CHOICE(p, "padding", "valid", "same") == 1) {
        for (int axis = 0; axis < w->rank; axis++)
            plan_check(p, window_pad_same(w, axis, DIM_UNKNOWN, true, plan_error(p)));
    }
    plan_check(p, window_check(w, plan_error(p)));
    p->traits.window = *w;
}
