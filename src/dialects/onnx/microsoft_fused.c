/* Float operators that onnxruntime's optimiser makes out of several standard ones. */
#include "dialects/onnx/layers.h"
#include "ops/elementwise.h"

static void gelu(planner *p)
{
    const slot *bias = plan_input(p, 1);
    p->traits.role = bias ? ROLE_COMPUTE : ROLE_ACTIVATION;
    plan_output(p, 0, plan_unary(p, p->variant, plan_add_optional(p, plan_input(p, 0), bias)));
}

static void quick_gelu(planner *p)
{
    plan_output(p, 0, onnx_swish(p, plan_input(p, 0), attribute_float(p, "alpha", 1.702)));
}

static const slot *activated(planner *p, const slot *x, double alpha, double beta)
{
    enum { NONE, RELU, CLIP, FIRST_CURVE };
    static const unary_function curves[] = {UNARY_SIGMOID, UNARY_TANH, UNARY_LEAKY_RELU,
                                            UNARY_HARD_SIGMOID};
    int kind = ATTRIBUTE_CHOICE(p, "activation", "", "Relu", "Clip", "Sigmoid", "Tanh", "LeakyRelu",
                                "HardSigmoid");
    if (kind == NONE)
        return x;
    if (kind >= FIRST_CURVE) {
        unary_params params = {curves[kind - FIRST_CURVE], alpha, beta};
        return PLAN_STEP(p, &op_unary, &params, x);
    }
    p->traits.clamp_low = kind == RELU ? 0 : alpha;
    p->traits.clamp_high = kind == RELU ? INFINITY : beta;
    return plan_clamp(p, x, p->traits.clamp_low, p->traits.clamp_high);
}

static void fused_conv(planner *p)
{
    const attribute *given = attribute_of_kind(p, "activation_params", ATTRIBUTE_FLOATS);
    size_t count = given ? given->count : 0;
    const slot *y = plan_add_optional(p, onnx_conv(p), plan_input(p, 3));
    plan_output(
        p, 0, activated(p, y, count > 0 ? given->floats[0] : 0, count > 1 ? given->floats[1] : 0));
}

static void fused_gemm(planner *p)
{
    plan_output(p, 0,
                activated(p, onnx_gemm(p), attribute_float(p, "activation_alpha", 0),
                          attribute_float(p, "activation_beta", 0)));
}

static const slot *matmul_operand(planner *p, size_t input, const char *moves_batch,
                                  const char *swaps)
{
    const slot *x = plan_input(p, input);
    int rank = x->shape.rank;
    if (rank > 2 && attribute_int(p, moves_batch, 0))
        x = plan_move_axis(p, x, 0, rank - 2);
    return rank > 1 && attribute_int(p, swaps, 0) ? plan_move_axis(p, x, rank - 1, rank - 2) : x;
}

static void fused_matmul(planner *p)
{
    MICROSOFT_ATTRIBUTES(p, "alpha", "transA", "transB", "transBatchA", "transBatchB");
    const slot *y = plan_numpy_matmul(p, matmul_operand(p, 0, "transBatchA", "transA"),
                                      matmul_operand(p, 1, "transBatchB", "transB"));
    plan_output(p, 0, plan_binary_number(p, BINARY_MULTIPLY, y, attribute_float(p, "alpha", 1)));
}

/* clang-format off */
RULE_TABLE(microsoft_fused_rules, "com.microsoft",
    {"BiasGelu", gelu, 2, .variant = UNARY_GELU},
    {"FastGelu", gelu, 1, .variant = UNARY_GELU_TANH},
    {"FusedConv", fused_conv, 2},
    {"FusedGemm", fused_gemm, 2},
    {"FusedMatMul", fused_matmul, 2},
    {"Gelu", gelu, 1, .variant = UNARY_GELU},
    {"QuickGelu", quick_gelu, 1, ROLE_ACTIVATION});
