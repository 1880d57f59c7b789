#include "ops/variables.h"

static nnprobe_status infer_unknown(const op_call *call, nnprobe_error *err)
{
    (void)err;
    for (size_t i = 0; i < call->output_count; i++)
        call->outputs[i] = (tensor){.shape.rank = RANK_UNKNOWN};
    return NNPROBE_OK;
}

static nnprobe_status find_variable(const op_call *call, tensor **out, nnprobe_error *err)
{
    const tensor *handle = &call->inputs[0];
    const subgraph_runner *runner = call->subgraphs;
    *out = NULL;
    if (runner && runner->variable && handle->dtype == DTYPE_INT32 && tensor_count(handle) == 1)
        *out = runner->variable(runner->context, *(const int32_t *)handle->data);
    return *out ? NNPROBE_OK : error_invalid(err, "the handle does not stand for a variable");
}

static nnprobe_status read_run(const op_call *call, nnprobe_error *err)
{
    tensor *variable;
    TRY(find_variable(call, &variable, err));
    if (!variable->data)
        return error_invalid(err, "the variable is read before anything is assigned to it");
    call->outputs[0] = tensor_share(variable);
    return NNPROBE_OK;
}

const core_op op_read_variable = {
    .name = "reading a variable",
    .inputs = {1, 1},
    .infer = infer_unknown,
    .run = read_run,
    .runs_subgraphs = true,
};

static nnprobe_status assign_run(const op_call *call, nnprobe_error *err)
{
    tensor *variable;
    TRY(find_variable(call, &variable, err));
    tensor_replace(variable, tensor_share(&call->inputs[1]));
    return NNPROBE_OK;
}

const core_op op_assign_variable = {
    .name = "assigning a variable",
    .inputs = {2, 2},
    .infer = infer_unknown,
    .run = assign_run,
    .runs_subgraphs = true,
};
