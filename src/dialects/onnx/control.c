#include "dialects/onnx/onnx.h"
#include "ops/control_flow.h"

static const graph *subgraph(planner *p, const char *name)
{
    const attribute *found = attribute_of_kind(p, name, ATTRIBUTE_GRAPH);
    return plan_require(p, found, "the attribute \"%s\" is missing", name) ? found->graph : NULL;
}

static void emit_outputs(planner *p, step_request request)
{
    size_t count = p->node->outputs.count;
    const slot **results = PLAN_NEW(p, const slot *, count);
    if (!results)
        return;
    plan_emit_many(p, request, results, count);
    for (size_t i = 0; i < count; i++)
        plan_output(p, i, results[i]);
}

static void if_then_else(planner *p)
{
    const slot *condition = plan_input(p, 0);
    branch_params params = {subgraph(p, "then_branch"), subgraph(p, "else_branch")};
    /* Where the branch is known, its shapes are the result's. */
    if (plan_is_abstract(p) && plan_can_peek(p, condition)) {
        call_params taken = {plan_peek_number(p, condition, 0) != 0 ? params.if_true
                                                                    : params.if_false};
        emit_outputs(p, (step_request){&op_call_graph, &taken, sizeof taken});
    } else {
        emit_outputs(p, (step_request){&op_branch, &params, sizeof params, SLOTS(condition)});
    }
}

/* clang-format off */
RULE_TABLE(onnx_control_rules, "",
    {"If", if_then_else, 1, ROLE_COMPUTE, RULE_KEEPS_TYPES | RULE_NEVER_FOLDS});
