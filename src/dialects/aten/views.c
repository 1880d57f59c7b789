/* Operators that keep every element: copies, casts, reshapes and transposes. */
#include "dialects/aten/rules.h"

static void plan_identity(planner *p)
{
    aten_finish(p, plan_input(p, 0));
}

static void plan_dropout(planner *p)
{
    plan_supports(p, !arg_int(p, "train", 1) || arg_real(p, "p", 0) == 0,
                  "it drops elements at random; call eval() before exporting");
    plan_identity(p);
}

static void plan_conversion(planner *p)
{
    dtype from = plan_input(p, 0)->dtype, to = plan_declared_output(p, 0)->dtype;
    const char *layout = arg_text(p, "layout");
    plan_supports(p, !layout || strcmp(layout, "strided") == 0, "sparse tensors are not supported");
    if (from != to)
        p->traits.role = dtype_is_float(from) && dtype_is_float(to) ? ROLE_CONVERT : ROLE_COMPUTE;
    plan_identity(p);
}

static void finish_reshape(planner *p, shape wanted)
{
    const slot *x = plan_input(p, 0);
    wanted = plan_complete_shape(p, &x->shape, wanted);
    aten_finish(p, plan_reshape(p, x, &wanted));
}

static void plan_view(planner *p)
{
    finish_reshape(p, plan_shape_of(p, arg_dims(p, arg_given(p, "shape") ? "shape" : "size")));
}

static void plan_view_as(planner *p)
{
    finish_reshape(p, arg_tensor(p, "other")->shape);
}

/* `s` with the axes from `first` up to, but not including, `end` replaced. */
static shape spliced(planner *p, const shape *s, int first, int end, const shape *middle)
{
    shape result = *s;
    result.rank = first;
    for (int i = 0; i < middle->rank; i++)
        plan_check(p, shape_append(&result, middle->dims[i], plan_error(p)));
    for (int i = end; i < s->rank; i++)
        plan_check(p, shape_append(&result, s->dims[i], plan_error(p)));
    return result;
}

static void plan_flatten_rule(planner *p)
{
    const shape *s = &aten_with_axis(p, plan_input(p, 0))->shape;
    int first = arg_axis(p, "start_dim", 0, s->rank), last = arg_axis(p, "end_dim", -1, s->rank);
    if (plan_require(p, first <= last, "start_dim comes after end_dim"))
        finish_reshape(p, spliced(p, s, first, last + 1, SHAPE(shape_product(s, first, last + 1))));
}

static void plan_unflatten(planner *p)
{
    const shape *s = &aten_with_axis(p, plan_input(p, 0))->shape;
    int axis = arg_axis(p, "dim", 0, s->rank);
    shape parts =
        plan_complete_shape(p, SHAPE(s->dims[axis]), plan_shape_of(p, arg_dims(p, "sizes")));
    finish_reshape(p, spliced(p, s, axis, axis + 1, &parts));
}

/* An axis of another size than 1 stays. Exports take a symbolic size to be more than 1. */
static void plan_squeeze_rule(planner *p)
{
    const slot *x = aten_with_axis(p, plan_input(p, 0));
    bool chosen[MAX_RANK], takes_all = !arg_given(p, "dim");
    plan_axis_set(p, arg_ints(p, "dim"), x->shape.rank, chosen);
    bool keeps_rank = plan_declared_output(p, 0)->shape.rank == plan_input(p, 0)->shape.rank;
    for (int i = 0; i < x->shape.rank; i++)
        chosen[i] = (chosen[i] || takes_all) && x->shape.dims[i] == 1;
    aten_finish(p, keeps_rank ? plan_input(p, 0) : plan_squeeze(p, x, chosen));
}

static void plan_unsqueeze_rule(planner *p)
{
    const slot *x = plan_input(p, 0);
    aten_finish(p, plan_unsqueeze(p, x, arg_axis(p, "dim", 0, x->shape.rank + 1)));
}

static void finish_transpose(planner *p, permutation order)
{
    p->traits.transpose = order;
    aten_finish(p, plan_transpose(p, plan_input(p, 0), &order));
}

static void plan_permute(planner *p)
{
    finish_transpose(p, plan_permutation_of(p, arg_ints(p, "dims")));
}

/* The defaults suit t() and mT, which swap the last two axes. */
static void plan_swap(planner *p)
{
    int rank = plan_input(p, 0)->shape.rank;
    int a = arg_axis(p, "dim0", rank > 1 ? -2 : 0, rank), b = arg_axis(p, "dim1", -1, rank);
    permutation order = permutation_identity(rank);
    order.axes[a] = b;
    order.axes[b] = a;
    finish_transpose(p, order);
}

static void plan_reverse_axes(planner *p)
{
    permutation order = {plan_input(p, 0)->shape.rank};
    for (int i = 0; i < order.rank; i++)
        order.axes[i] = order.rank - 1 - i;
    finish_transpose(p, order);
}

static void plan_movedim(planner *p)
{
    int rank = plan_input(p, 0)->shape.rank;
    finish_transpose(p, permutation_move(rank, arg_axis(p, "source", 0, rank),
                                         arg_axis(p, "destination", 0, rank)));
}

static void finish_expansion(planner *p, const shape *wanted)
{
    const slot *x = plan_input(p, 0);
    if (shape_product(wanted, 0, wanted->rank) == shape_product(&x->shape, 0, x->shape.rank))
        p->traits.role = ROLE_VIEW;
    aten_finish(p, plan_broadcast(p, x, wanted));
}

static void plan_expand(planner *p)
{
    const shape *s = &plan_input(p, 0)->shape;
    shape wanted = plan_shape_of(p, arg_dims(p, "size"));
    for (int i = 1; i <= s->rank && i <= wanted.rank; i++)
        if (wanted.dims[wanted.rank - i] == -1)
            wanted.dims[wanted.rank - i] = s->dims[s->rank - i];
    finish_expansion(p, &wanted);
}

static void plan_expand_as(planner *p)
{
    finish_expansion(p, &arg_tensor(p, "other")->shape);
}

static void plan_pixel_shuffle(planner *p)
{
    const slot *x = plan_input(p, 0);
    int first = x->shape.rank - 3;
    bool undoes = arg_given(p, "downscale_factor");
    int64_t f = arg_int(p, undoes ? "downscale_factor" : "upscale_factor", 0);
    if (!aten_needs_rank(p, x, 3, MAX_RANK) || !plan_require(p, f > 0, "the factor is below 1"))
        return;
    dim n = shape_product(&x->shape, 0, first), area = dim_multiply(f, f);
    dim c = x->shape.dims[first], h = x->shape.dims[first + 1], w = x->shape.dims[first + 2];
    shape image;
    if (undoes) {
        image = *SHAPE(dim_multiply(c, area), dim_divide(h, f), dim_divide(w, f));
        x = plan_reshape(p, x, SHAPE(n, c, image.dims[1], f, image.dims[2], f));
        x = plan_transpose(p, x, PERMUTATION(0, 1, 3, 5, 2, 4));
    } else {
        image = *SHAPE(dim_divide(c, area), dim_multiply(h, f), dim_multiply(w, f));
        x = plan_reshape(p, x, SHAPE(n, image.dims[0], f, f, h, w));
        x = plan_transpose(p, x, PERMUTATION(0, 1, 4, 2, 5, 3));
    }
    shape result = spliced(p, &plan_input(p, 0)->shape, first, first + 3, &image);
    aten_finish(p, plan_reshape(p, x, &result));
}

#define VIEW(name, plan)                                   \
    {                                                      \
        "aten." name, plan, 1, ROLE_VIEW, RULE_KEEPS_TYPES \
    }

static const rule RULES[] = {
    VIEW("_to_copy.default", plan_conversion),
    VIEW("_unsafe_view.default", plan_view),
    VIEW("alias.default", plan_identity),
    VIEW("clone.default", plan_identity),
    VIEW("contiguous.default", plan_identity),
    VIEW("detach.default", plan_identity),
    VIEW("dropout.default", plan_dropout),
    VIEW("feature_dropout.default", plan_dropout),
    VIEW("flatten.using_ints", plan_flatten_rule),
    VIEW("lift_fresh.default", plan_identity),
    VIEW("mT.default", plan_swap),
    VIEW("movedim.int", plan_movedim),
    VIEW("numpy_T.default", plan_reverse_axes),
    VIEW("permute.default", plan_permute),
    VIEW("reshape.default", plan_view),
    VIEW("reshape_as.default", plan_view_as),
    VIEW("squeeze.default", plan_squeeze_rule),
    VIEW("squeeze.dim", plan_squeeze_rule),
    VIEW("squeeze.dims", plan_squeeze_rule),
    VIEW("t.default", plan_swap),
    VIEW("to.device", plan_conversion),
    VIEW("to.dtype", plan_conversion),
    VIEW("to.dtype_layout", plan_conversion),
    VIEW("transpose.int", plan_swap),
    VIEW("type_as.default", plan_conversion),
    VIEW("unflatten.int", plan_unflatten),
    VIEW("unsqueeze.default", plan_unsqueeze_rule),
    VIEW("view.default", plan_view),
    VIEW("view_as.default", plan_view_as),
    MOVEMENT("broadcast_to.default", plan_expand),
    MOVEMENT("expand.default", plan_expand),
    MOVEMENT("expand_as.default", plan_expand_as),
    MOVEMENT("pixel_shuffle.default", plan_pixel_shuffle),
    MOVEMENT("pixel_unshuffle.default", plan_pixel_shuffle),
};

const rule_family aten_views = {RULES, COUNT_OF(RULES)};
