/* Tensors that are filled by a rule. Those that PyTorch leaves uninitialised are zeros. */
#include "dialects/aten/rules.h"
#include "dialects/indexing.h"

static const slot *filling(planner *p)
{
    dtype type = aten_result_type(p);
    static const char *const NAMES[] = {"fill_value", "value", "src", "s"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (arg_given(p, NAMES[i]))
            return arg_operand(p, NAMES[i], type);
    return plan_scalar(p, type, p->variant);
}

static void plan_full(planner *p)
{
    shape wanted = plan_shape_of(p, arg_dims(p, "size"));
    aten_finish(p, plan_broadcast(p, filling(p), &wanted));
}

static void plan_full_like(planner *p)
{
    aten_finish(p, plan_broadcast(p, filling(p), &plan_input(p, 0)->shape));
}

static const slot *bound(planner *p, const char *name, double fallback, dtype type)
{
    return arg_given(p, name) ? arg_operand(p, name, type) : plan_scalar(p, type, fallback);
}

static void plan_arange(planner *p)
{
    dtype type = dtype_is_float(aten_result_type(p)) ? DTYPE_FLOAT64 : DTYPE_INT64;
    aten_finish(p, plan_range(p, bound(p, "start", 0, type), arg_operand(p, "end", type),
                              bound(p, "step", 1, type)));
}

static void plan_linspace(planner *p)
{
    int64_t count = arg_int(p, "steps", 0);
    double start = arg_real(p, "start", 0), span = arg_real(p, "end", 0) - start;
    const slot *y = plan_cast(p, plan_iota(p, count), DTYPE_FLOAT64);
    y = plan_binary_number(p, BINARY_MULTIPLY, y, span);
    y = plan_binary_number(p, BINARY_DIVIDE, y, count > 1 ? (double)(count - 1) : 1);
    aten_finish(p, plan_binary_number(p, BINARY_ADD, y, start));
}

static void plan_eye(planner *p)
{
    dim rows = arg_dim(p, "n", 0);
    const slot *diagonals = plan_diagonal_numbers(p, SHAPE(rows, arg_dim(p, "m", rows)));
    aten_finish(p, plan_binary_number(p, BINARY_EQUAL, diagonals, 0));
}

static void plan_triangle(planner *p)
{
    const slot *x = plan_input(p, 0);
    const slot *kept = plan_binary(p, p->variant, plan_diagonal_numbers(p, &x->shape),
                                   bound(p, "diagonal", 0, DTYPE_INT64));
    aten_finish(p, plan_select(p, kept, x, plan_scalar(p, x->dtype, 0)));
}

static void plan_one_hot(planner *p)
{
    const slot *x = plan_cast(p, plan_input(p, 0), DTYPE_INT64);
    int64_t classes = arg_int(p, "num_classes", -1);
    plan_supports(p, classes >= 0, "num_classes must be given");
    /* Gathering refuses a class that is out of range. */
    const slot *all = plan_iota(p, classes);
    x = plan_unsqueeze(p, plan_gather(p, all, x, 0), x->shape.rank);
    aten_finish(p, plan_binary(p, BINARY_EQUAL, x, all));
}

#define LIKE(name, plan, number)                                    \
    {                                                               \
        "aten." name, plan, 1, ROLE_SHAPE, RULE_KEEPS_TYPES, number \
    }

static const rule RULES[] = {
    LIKE("empty_like.default", plan_full_like, 0),
    LIKE("full_like.default", plan_full_like, 0),
    LIKE("new_empty.default", plan_full, 0),
    LIKE("new_full.default", plan_full, 0),
    LIKE("new_ones.default", plan_full, 1),
    LIKE("new_zeros.default", plan_full, 0),
    LIKE("ones_like.default", plan_full_like, 1),
    LIKE("zeros_like.default", plan_full_like, 0),
    MOVEMENT("copy.default", plan_full_like),
    MOVEMENT("fill.Scalar", plan_full_like),
    MOVEMENT("fill.Tensor", plan_full_like),
    MOVEMENT("zero.default", plan_full_like),
    {"aten.arange.default", plan_arange},
    {"aten.arange.start", plan_arange},
    {"aten.arange.start_step", plan_arange},
    {"aten.empty.memory_format", plan_full},
    {"aten.empty_permuted.default", plan_full},
    {"aten.eye.default", plan_eye},
    {"aten.eye.m", plan_eye},
    {"aten.full.default", plan_full},
    {"aten.linspace.default", plan_linspace},
    {"aten.one_hot.default", plan_one_hot, 1},
    {"aten.ones.default", plan_full, .variant = 1},
    {"aten.scalar_tensor.default", plan_full},
    {"aten.tril.default", plan_triangle, 1, .variant = BINARY_LESS_EQUAL},
    {"aten.triu.default", plan_triangle, 1, .variant = BINARY_GREATER_EQUAL},
    {"aten.zeros.default", plan_full},
};

const rule_family aten_creation = {RULES, COUNT_OF(RULES)};
