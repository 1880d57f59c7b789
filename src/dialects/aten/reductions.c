/* Sums, extremes, norms and orderings along axes. */
#include "dialects/aten/rules.h"
#include "dialects/indexing.h"
#include "ops/reduce.h"
#include "ops/series.h"

/* No axes, or an empty list, mean all. */
static void choose_axes(planner *p, int rank, bool chosen[MAX_RANK])
{
    int_list axes = arg_ints(p, "dim");
    plan_axis_set(p, axes, rank > 0 ? rank : 1, chosen);
    for (int i = 0; i < MAX_RANK; i++)
        chosen[i] = i < rank && (chosen[i] || axes.count == 0);
}

/* The axes stay, with size 1. */
static const slot *reduced(planner *p, reduction kind, const slot *x)
{
    bool chosen[MAX_RANK];
    choose_axes(p, x->shape.rank, chosen);
    return plan_reduce(p, kind, x, chosen, true);
}

static void output_reduced(planner *p, size_t index, const slot *y)
{
    bool chosen[MAX_RANK];
    choose_axes(p, y->shape.rank, chosen);
    bool keeps_axes = arg_int(p, "keepdim", 0) && plan_input(p, 0)->shape.rank > 0;
    aten_output(p, index, keeps_axes ? y : plan_squeeze(p, y, chosen));
}

static void plan_reduction(planner *p)
{
    output_reduced(p, 0, reduced(p, p->variant, aten_self(p)));
}

/* Here an empty list means no axes. */
static void plan_any_or_all(planner *p)
{
    const slot *x = plan_cast(p, plan_input(p, 0), DTYPE_BOOL);
    if (arg_given(p, "dim") && arg_ints(p, "dim").count == 0)
        aten_finish(p, x);
    else
        output_reduced(p, 0, reduced(p, p->variant, x));
}

static const slot *place_of_extreme(planner *p, const slot *x)
{
    arg_extreme_params params = {arg_axis(p, "dim", 0, x->shape.rank), p->variant == REDUCE_MINIMUM,
                                 .keeps_axis = true};
    if (arg_given(p, "dim"))
        return PLAN_STEP(p, &op_arg_extreme, &params, aten_with_axis(p, x));
    shape ones = x->shape;
    for (int i = 0; i < ones.rank; i++)
        ones.dims[i] = 1;
    return plan_reshape(p, PLAN_STEP(p, &op_arg_extreme, &params, plan_flatten(p, x)), &ones);
}

static void plan_arg_extreme(planner *p)
{
    output_reduced(p, 0, place_of_extreme(p, plan_input(p, 0)));
}

static void plan_extreme_and_place(planner *p)
{
    plan_reduction(p);
    output_reduced(p, 1, place_of_extreme(p, plan_input(p, 0)));
}

static const slot *sum_of_squares(planner *p, const slot *x)
{
    return reduced(p, REDUCE_SUM, plan_binary(p, BINARY_MULTIPLY, x, x));
}

enum { VARIANCE, DEVIATION };

static void plan_spread(planner *p)
{
    const slot *x = aten_self(p), *mean = reduced(p, REDUCE_MEAN, x);
    double count = 1, correction = arg_real(p, "correction", (double)arg_int(p, "unbiased", 1));
    for (int i = 0; i < x->shape.rank; i++)
        count *= mean->shape.dims[i] == x->shape.dims[i] ? 1 : (double)x->shape.dims[i];
    const slot *y = sum_of_squares(p, plan_binary(p, BINARY_SUBTRACT, x, mean));
    y = plan_binary_number(p, BINARY_DIVIDE, y, fmax(count - correction, 0));
    output_reduced(p, 0, p->variant == DEVIATION ? plan_unary(p, UNARY_SQRT, y) : y);
    output_reduced(p, 1, mean);
}

static const slot *norm_of(planner *p, const slot *x, double order)
{
    if (order == 2)
        return plan_unary(p, UNARY_SQRT, sum_of_squares(p, x));
    x = plan_unary(p, UNARY_ABS, x);
    if (isinf(order))
        return reduced(p, order > 0 ? REDUCE_MAXIMUM : REDUCE_MINIMUM, x);
    if (order == 0)
        return reduced(p, REDUCE_SUM, plan_cast(p, plan_cast(p, x, DTYPE_BOOL), x->dtype));
    const slot *sum = reduced(p, REDUCE_SUM, plan_binary_number(p, BINARY_POWER, x, order));
    return plan_binary_number(p, BINARY_POWER, sum, 1 / order);
}

static void plan_norm(planner *p)
{
    output_reduced(p, 0, norm_of(p, aten_self(p), arg_real(p, "ord", arg_real(p, "p", 2))));
}

static void plan_logsumexp(planner *p)
{
    const slot *x = aten_self(p), *top = reduced(p, REDUCE_MAXIMUM, x);
    top = plan_select(p, plan_unary(p, UNARY_IS_INFINITE, top), plan_scalar(p, x->dtype, 0), top);
    const slot *terms = plan_unary(p, UNARY_EXP, plan_binary(p, BINARY_SUBTRACT, x, top));
    const slot *y = plan_unary(p, UNARY_LOG, reduced(p, REDUCE_SUM, terms));
    output_reduced(p, 0, plan_binary(p, BINARY_ADD, y, top));
}

static void plan_cumulation(planner *p)
{
    const slot *x = aten_self(p);
    cumulate_params params = {arg_axis(p, "dim", 0, x->shape.rank), p->variant == REDUCE_PRODUCT};
    aten_finish(
        p, plan_reshape(p, PLAN_STEP(p, &op_cumulate, &params, aten_with_axis(p, x)), &x->shape));
}

enum { TOP, SORTED, ORDER };

static void plan_ordering(planner *p)
{
    const slot *x = plan_input(p, 0);
    int axis = plan_axis(p, arg_int(p, "dim", -1), x->shape.rank);
    bool descends = p->variant == TOP ? arg_int(p, "largest", 1) : arg_int(p, "descending", 0);
    const slot *order =
        plan_top_indices(p, x, axis, arg_dim(p, "k", x->shape.dims[axis]), !descends);
    aten_output(p, 0, p->variant == ORDER ? order : plan_gather_elements(p, x, order, axis));
    aten_output(p, 1, order);
}

#define REDUCTION(name, plan, choice)              \
    {                                              \
        "aten." name, plan, 1, .variant = (choice) \
    }

static const rule RULES[] = {
    REDUCTION("all.default", plan_any_or_all, REDUCE_MINIMUM),
    REDUCTION("all.dim", plan_any_or_all, REDUCE_MINIMUM),
    REDUCTION("all.dims", plan_any_or_all, REDUCE_MINIMUM),
    REDUCTION("amax.default", plan_reduction, REDUCE_MAXIMUM),
    REDUCTION("amin.default", plan_reduction, REDUCE_MINIMUM),
    REDUCTION("any.default", plan_any_or_all, REDUCE_MAXIMUM),
    REDUCTION("any.dim", plan_any_or_all, REDUCE_MAXIMUM),
    REDUCTION("any.dims", plan_any_or_all, REDUCE_MAXIMUM),
    REDUCTION("argmax.default", plan_arg_extreme, REDUCE_MAXIMUM),
    REDUCTION("argmin.default", plan_arg_extreme, REDUCE_MINIMUM),
    REDUCTION("argsort.default", plan_ordering, ORDER),
    REDUCTION("cumprod.default", plan_cumulation, REDUCE_PRODUCT),
    REDUCTION("cumsum.default", plan_cumulation, REDUCE_SUM),
    REDUCTION("linalg_vector_norm.default", plan_norm, 0),
    REDUCTION("logsumexp.default", plan_logsumexp, 0),
    REDUCTION("max.default", plan_reduction, REDUCE_MAXIMUM),
    REDUCTION("max.dim", plan_extreme_and_place, REDUCE_MAXIMUM),
    REDUCTION("mean.default", plan_reduction, REDUCE_MEAN),
    REDUCTION("mean.dim", plan_reduction, REDUCE_MEAN),
    REDUCTION("min.default", plan_reduction, REDUCE_MINIMUM),
    REDUCTION("min.dim", plan_extreme_and_place, REDUCE_MINIMUM),
    REDUCTION("norm.ScalarOpt_dim", plan_norm, 0),
    REDUCTION("prod.default", plan_reduction, REDUCE_PRODUCT),
    REDUCTION("prod.dim_int", plan_reduction, REDUCE_PRODUCT),
    REDUCTION("sort.default", plan_ordering, SORTED),
    REDUCTION("sort.stable", plan_ordering, SORTED),
    REDUCTION("std.correction", plan_spread, DEVIATION),
    REDUCTION("std.default", plan_spread, DEVIATION),
    REDUCTION("std.dim", plan_spread, DEVIATION),
    REDUCTION("sum.default", plan_reduction, REDUCE_SUM),
    REDUCTION("sum.dim_IntList", plan_reduction, REDUCE_SUM),
    REDUCTION("topk.default", plan_ordering, TOP),
    REDUCTION("var.correction", plan_spread, VARIANCE),
    REDUCTION("var.default", plan_spread, VARIANCE),
    REDUCTION("var.dim", plan_spread, VARIANCE),
    REDUCTION("var_mean.correction", plan_spread, VARIANCE),
    REDUCTION("var_mean.dim", plan_spread, VARIANCE),
};

const rule_family aten_reductions = {RULES, COUNT_OF(RULES)};
