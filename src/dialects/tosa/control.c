#include "dialects/tosa/tosa.h"
#include "ops/control_flow.h"
#include "ops/while_loop.h"

/* The attribute has one name in 1.x and another in 0.80. */
static const graph *block(planner *p, const char *attribute_name, const char *old_name)
{
    const char *name = attribute_string(p, attribute_name, attribute_string(p, old_name, ""));
    for (size_t i = 0; i < p->model->graphs.count; i++)
        if (strcmp(p->model->graphs.items[i]->name, name) == 0)
            return p->model->graphs.items[i];
    plan_invalid(p, "there is no block \"%s\"", name);
    return NULL;
}

static void conditional(planner *p)
{
    branch_params params = {block(p, "then_graph", "then_branch"),
                            block(p, "else_graph", "else_branch")};
    plan_node_as_step(p, &op_branch, &params, sizeof params);
}

static void while_loop(planner *p)
{
    while_params params = {block(p, "cond_graph", "cond_branch"),
                           block(p, "body_graph", "body_branch")};
    plan_node_as_step(p, &op_while, &params, sizeof params);
}

static const rule RULES[] = {
    {"COND_IF", conditional, 1, .flags = RULE_KEEPS_TYPES | RULE_NEVER_FOLDS},
    {"WHILE_LOOP", while_loop, 0, .flags = RULE_KEEPS_TYPES | RULE_NEVER_FOLDS},
};

const rule_family tosa_control = {RULES, COUNT_OF(RULES)};
