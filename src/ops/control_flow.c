#include "ops/control_flow.h"

#include <stdlib.h>

nnprobe_status check_signature(const graph *g, size_t inputs, size_t outputs, nnprobe_error *err)
{
    if (g->inputs.count != inputs || g->outputs.count != outputs)
        return error_invalid(
            err, "the graph \"%s\" has %zu inputs and %zu outputs, but needs %zu and %zu", g->name,
            g->inputs.count, g->outputs.count, inputs, outputs);
    return NNPROBE_OK;
}

/* The graph's inputs are the call's, from `first_input` on. */
static nnprobe_status enter(const op_call *call, const graph *g, size_t first_input,
                            tensor *outputs, nnprobe_error *err)
{
    TRY(check_signature(g, call->input_count - first_input, call->output_count, err));
    if (call->subgraphs)
        return call->subgraphs->call(call->subgraphs->context, g, call->inputs + first_input,
                                     outputs, err);
    for (size_t i = 0; i < call->output_count; i++)
        outputs[i] = (tensor){.shape.rank = RANK_UNKNOWN};
    return NNPROBE_OK;
}

static nnprobe_status call_graph(const op_call *call, nnprobe_error *err)
{
    return enter(call, ((const call_params *)call->params)->graph, 0, call->outputs, err);
}

const core_op op_call_graph = {
    .name = "Call",
    .inputs = {0, SIZE_MAX},
    .infer = call_graph,
    .run = call_graph,
    .runs_subgraphs = true,
};

void generalize_type(tensor *t, const tensor *other)
{
    if (t->dtype == DTYPE_UNKNOWN)
        t->dtype = other->dtype;
    if (t->shape.rank != other->shape.rank)
        t->shape.rank = RANK_UNKNOWN;
    for (int i = 0; i < t->shape.rank; i++)
        if (t->shape.dims[i] != other->shape.dims[i])
            t->shape.dims[i] = DIM_UNKNOWN;
}

static nnprobe_status check_condition(const tensor *condition, nnprobe_error *err)
{
    if (condition->dtype != DTYPE_BOOL ||
        dims_differ(shape_product(&condition->shape, 0, condition->shape.rank), 1))
        return error_invalid(err, "the condition must be one bool, not %s %s",
                             dtype_name(condition->dtype), shape_format(&condition->shape).text);
    return NNPROBE_OK;
}

static nnprobe_status branch_infer(const op_call *call, nnprobe_error *err)
{
    const branch_params *params = call->params;
    TRY(check_condition(&call->inputs[0], err));
    TRY(enter(call, params->if_true, 1, call->outputs, err));
    tensor *others = calloc(call->output_count + 1, sizeof *others);
    TRY_ALLOC(others, err);
    nnprobe_status status = enter(call, params->if_false, 1, others, err);
    for (size_t i = 0; status == NNPROBE_OK && i < call->output_count; i++)
        generalize_type(&call->outputs[i], &others[i]);
    free(others);
    return status;
}

static nnprobe_status branch_run(const op_call *call, nnprobe_error *err)
{
    const branch_params *params = call->params;
    bool condition = *(const uint8_t *)call->inputs[0].data;
    return enter(call, condition ? params->if_true : params->if_false, 1, call->outputs, err);
}

const core_op op_branch = {
    .name = "If",
    .inputs = {1, SIZE_MAX},
    .infer = branch_infer,
    .run = branch_run,
    .runs_subgraphs = true,
};
