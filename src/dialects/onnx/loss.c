#include "dialects/indexing.h"
#include "dialects/onnx/onnx.h"

static const slot *total(planner *p, const slot *x)
{
    return plan_reshape(p, plan_reduce_range(p, REDUCE_SUM, x, 0, x->shape.rank), &(shape){0});
}

/* From [sample, class, ...] log-probabilities, with the node's labels and class weights. */
static const slot *loss_of(planner *p, const slot *logarithms)
{
    enum { MEAN, SUM, NONE };
    const slot *labels = plan_cast(p, plan_input(p, 1), DTYPE_INT64),
               *zero = plan_scalar(p, logarithms->dtype, 0);
    int64_t ignored = attribute_int(p, "ignore_index", INT64_MIN);
    const slot *counts = plan_binary(p, BINARY_NOT_EQUAL, labels,
                                     plan_literal(p, DTYPE_INT64, &(shape){0}, &ignored));
    if (!onnx_require_rank(p, labels, "the labels", 1, MAX_RANK))
        return zero;
    labels = plan_select(p, counts, labels, plan_scalar(p, DTYPE_INT64, 0));
    const slot *weights = plan_input(p, 2) ? plan_gather(p, plan_input(p, 2), labels, 0)
                                           : plan_scalar(p, zero->dtype, 1);
    const slot *picked = plan_reshape(
        p, plan_gather_elements(p, logarithms, plan_unsqueeze(p, labels, 1), 1), &labels->shape);
    const slot *losses = plan_select(
        p, counts, plan_binary(p, BINARY_MULTIPLY, plan_unary(p, UNARY_NEGATE, picked), weights),
        zero);
    int kind = ATTRIBUTE_CHOICE(p, "reduction", "mean", "sum", "none");
    if (kind == MEAN)
        return plan_binary(p, BINARY_DIVIDE, total(p, losses),
                           total(p, plan_select(p, counts, weights, zero)));
    return kind == SUM ? total(p, losses) : losses;
}

static void negative_log_likelihood(planner *p)
{
    plan_output(p, 0, loss_of(p, plan_input(p, 0)));
}

static void softmax_cross_entropy(planner *p)
{
    const slot *logarithms = plan_softmax(p, plan_input(p, 0), 1, true);
    plan_output(p, 0, loss_of(p, logarithms));
    plan_output(p, 1, logarithms);
}

/* clang-format off */
RULE_TABLE(onnx_loss_rules, "",
    {"NegativeLogLikelihoodLoss", negative_log_likelihood, 2},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy, 2});
