/* Carries symbolic dimensions through the small integer tensors that compute shapes. A dimension
 * is a plain int64, so operators that only move elements work on it unchanged. */
#include <stdlib.h>

#include "dialects/plan_parts.h"
#include "ops/direct.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"

/* A symbol stands for a size, so it is not negative. */
static dim dims_equal(dim a, dim b)
{
    if (dim_is_known(a) && dim_is_known(b))
        return a == b;
    if (a == DIM_UNKNOWN || b == DIM_UNKNOWN)
        return DIM_UNKNOWN;
    if (a == b)
        return 1;
    return (dim_is_known(a) && a < 0) || (dim_is_known(b) && b < 0) ? 0 : DIM_UNKNOWN;
}

static dim combine(binary_function function, dim a, dim b)
{
    switch (function) {
    case BINARY_ADD: return dim_add(a, b);
    case BINARY_SUBTRACT: return dim_subtract(a, b);
    case BINARY_MULTIPLY: return dim_multiply(a, b);
    case BINARY_DIVIDE: return dim_divide(a, b);
    case BINARY_EQUAL: return dims_equal(a, b);
    case BINARY_MINIMUM:
    case BINARY_MAXIMUM: return a == b ? a : DIM_UNKNOWN;
    default: return DIM_UNKNOWN;
    }
}

static dim element(const tensor *t, size_t index)
{
    return t->data ? ((const dim *)t->data)[tensor_count(t) == 1 ? 0 : index] : DIM_UNKNOWN;
}

static dim result_element(const plan_step *step, const tensor *inputs, size_t index)
{
    if (step->op == &op_binary)
        return combine(*(const binary_function *)step->params, element(&inputs[0], index),
                       element(&inputs[1], index));
    dim first = element(&inputs[0], index);
    if (step->op == &op_select)
        return dim_is_known(first) ? element(&inputs[first ? 1 : 2], index) : DIM_UNKNOWN;
    if (step->outputs[0]->public.dtype == DTYPE_BOOL)
        return dim_is_known(first) ? first != 0 : DIM_UNKNOWN;
    return first;
}

static nnprobe_status map_elements(const plan_step *step, const tensor *inputs, tensor *out,
                                   nnprobe_error *err)
{
    const shape *result = &step->outputs[0]->public.shape;
    for (size_t i = 0; i < step->input_count; i++)
        if (tensor_count(&inputs[i]) != 1 && tensor_count(&inputs[i]) != shape_count(result))
            return NNPROBE_OK;
    TRY(tensor_new(DTYPE_INT64, result, out, err));
    for (size_t i = 0; i < tensor_count(out); i++)
        ((dim *)out->data)[i] = result_element(step, inputs, i);
    return NNPROBE_OK;
}

static nnprobe_status multiply_all(const plan_step *step, const tensor *input, tensor *out,
                                   nnprobe_error *err)
{
    const shape *result = &step->outputs[0]->public.shape;
    if (((const reduce_params *)step->params)->reduction != REDUCE_PRODUCT ||
        shape_count(result) != 1)
        return NNPROBE_OK;
    TRY(tensor_new(DTYPE_INT64, result, out, err));
    dim product = 1;
    for (size_t i = 0; i < tensor_count(input); i++)
        product = dim_multiply(product, element(input, i));
    *(dim *)out->data = product;
    return NNPROBE_OK;
}

static bool only_moves(const plan_step *step)
{
    const core_op *op = step->op;
    return op->effect == OP_REARRANGES || op == &op_strided_copy || op == &op_concat ||
           op == &op_pad || (op == &op_gather && step->inputs[1] && !step->inputs[1]->is_symbolic);
}

static nnprobe_status evaluate(const plan_step *step, tensor *inputs, tensor *out,
                               nnprobe_error *err)
{
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i])
            TRY(tensor_cast(&step->inputs[i]->contents, DTYPE_INT64, &inputs[i], err));
    if (only_moves(step))
        return op_apply(step->op, &(op_call){step->params, inputs, step->input_count, out, 1}, err);
    if (step->op == &op_binary || step->op == &op_select || step->op == &op_cast)
        return map_elements(step, inputs, out, err);
    return step->op == &op_reduce ? multiply_all(step, inputs, out, err) : NNPROBE_OK;
}

nnprobe_status step_evaluate_symbols(const plan_step *step, tensor *out, nnprobe_error *err)
{
    tensor *inputs = calloc(step->input_count, sizeof *inputs);
    TRY_ALLOC(inputs, err);
    nnprobe_status status = evaluate(step, inputs, out, err);
    tensors_release(inputs, step->input_count);
    free(inputs);
    return status;
}
