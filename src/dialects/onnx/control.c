#include "dialects/indexing.h"
#include "dialects/onnx/onnx.h"
#include "ops/control_flow.h"
#include "ops/loop.h"

static const graph *subgraph(planner *p, const char *name)
{
    const attribute *found = attribute_of_kind(p, name, ATTRIBUTE_GRAPH);
    return plan_require(p, found, "the attribute \"%s\" is missing", name) ? found->graph : NULL;
}

static void if_then_else(planner *p)
{
    const slot *condition = plan_input(p, 0);
    branch_params params = {subgraph(p, "then_branch"), subgraph(p, "else_branch")};
    /* Where the branch is known, its shapes are the result's. */
    if (plan_is_abstract(p) && plan_can_peek(p, condition)) {
        call_params taken = {plan_peek_number(p, condition, 0) != 0 ? params.if_true
                                                                    : params.if_false};
        plan_emit_outputs(p, (step_request){&op_call_graph, &taken, sizeof taken},
                          p->node->outputs.count);
    } else {
        plan_emit_outputs(p, (step_request){&op_branch, &params, sizeof params, SLOTS(condition)},
                          p->node->outputs.count);
    }
}

static void loop(planner *p)
{
    size_t count;
    const slot **inputs = onnx_inputs(p, 0, &count);
    if (!plan_require(p, count >= 2, "the limit and the condition must be listed"))
        return;
    loop_params params = {subgraph(p, "body"), count - 2, true, p->model};
    plan_emit_outputs(p, (step_request){&op_loop, &params, sizeof params, inputs, count},
                      p->node->outputs.count);
}

static int64_t item_or_zero(planner *p, const char *name, size_t index)
{
    int_list list = attribute_ints(p, name);
    return index < list.count ? list.items[index] : 0;
}

static const slot *scanned_input(planner *p, const slot *x, size_t index)
{
    if (!plan_require(p, x, "a scanned input is missing"))
        return x;
    int axis = plan_axis(p, item_or_zero(p, "scan_input_axes", index), x->shape.rank);
    x = plan_move_axis(p, x, axis, 0);
    return item_or_zero(p, "scan_input_directions", index) ? plan_reverse(p, x, 0) : x;
}

static void scan(planner *p)
{
    enum { NO_LIMIT_OR_CONDITION = 2 };
    size_t count;
    const slot **inputs = onnx_inputs(p, NO_LIMIT_OR_CONDITION, &count);
    size_t scanned = (size_t)attribute_int(p, "num_scan_inputs", 0);
    plan_supports(p, onnx_opset(p) >= 9, "the form before opset 9 is not supported");
    for (size_t i = 0; i < p->node->outputs.count; i++)
        plan_supports(p,
                      !item_or_zero(p, "scan_output_axes", i) &&
                          !item_or_zero(p, "scan_output_directions", i),
                      "scan_output_axes and scan_output_directions other than 0 are not supported");
    if (!plan_require(p, scanned > 0 && scanned <= p->node->inputs.count,
                      "num_scan_inputs is out of range"))
        return;
    for (size_t i = 0; i < scanned; i++)
        inputs[count - scanned + i] = scanned_input(p, inputs[count - scanned + i], i);
    loop_params params = {subgraph(p, "body"), p->node->inputs.count - scanned, false, p->model};
    plan_emit_outputs(p, (step_request){&op_loop, &params, sizeof params, inputs, count},
                      p->node->outputs.count);
}

static void call_function(planner *p)
{
    size_t count;
    const slot **inputs = onnx_inputs(p, 0, &count);
    call_params params = {p->node->function};
    bool has_all = count == params.graph->inputs.count;
    for (size_t i = 0; inputs && i < count; i++)
        has_all = has_all && inputs[i];
    plan_supports(p, has_all, "a call that omits a function's input is not supported");
    size_t output_count = max_size(params.graph->outputs.count, p->node->outputs.count);
    plan_emit_outputs(p, (step_request){&op_call_graph, &params, sizeof params, inputs, count},
                      output_count);
}

#define HOLDS_GRAPHS (RULE_KEEPS_TYPES | RULE_NEVER_FOLDS | RULE_TAKES_SEQUENCES)

const rule onnx_function_rule = {"", call_function, 0, ROLE_COMPUTE, HOLDS_GRAPHS};

/* clang-format off */
RULE_TABLE(onnx_control_rules, "",
    {"If", if_then_else, 1, ROLE_COMPUTE, HOLDS_GRAPHS},
    {"Loop", loop, 0, ROLE_COMPUTE, HOLDS_GRAPHS},
    {"Scan", scan, 0, ROLE_COMPUTE, HOLDS_GRAPHS});
