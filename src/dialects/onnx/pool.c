#include "ops/pool.h"
#include "dialects/onnx/onnx.h"

static const slot *pooled(planner *p, pool_kind kind, const slot *x)
{
    pool_params params = {kind, CHANNELS_FIRST, onnx_window(p, &x->shape, NULL),
                          attribute_int(p, "ceil_mode", 0) != 0};
    p->traits.channels = CHANNELS_FIRST;
    p->traits.window = params.window;
    return PLAN_STEP(p, &op_pool, &params, x);
}

static void max_pool(planner *p)
{
    plan_output(p, 0, pooled(p, POOL_MAXIMUM, plan_input(p, 0)));
}

static void average_pool(planner *p)
{
    pool_kind kind = attribute_int(p, "count_include_pad", 0) ? POOL_AVERAGE_PADDED : POOL_AVERAGE;
    plan_output(p, 0, pooled(p, kind, plan_input(p, 0)));
}

static void global_pool(planner *p)
{
    const slot *x = plan_input(p, 0);
    onnx_require_rank(p, x, "the input", 2, MAX_RANK);
    plan_output(p, 0, plan_reduce_range(p, p->variant, x, 2, x->shape.rank));
}

/* clang-format off */
RULE_TABLE(onnx_pool_rules, "",
    {"AveragePool", average_pool, 1},
    {"GlobalAveragePool", global_pool, 1, .variant = REDUCE_MEAN},
    {"GlobalMaxPool", global_pool, 1, .variant = REDUCE_MAXIMUM},
    {"MaxPool", max_pool, 1});
