#include "ops/while_loop.h"

#include <stdlib.h>

#include "ops/control_flow.h"

/* Works on the call's outputs, with room for as many tensors and one more in `next`, and
 * after those for a graph's inputs. */
typedef nnprobe_status loop_rounds(const op_call *call, tensor *next, nnprobe_error *err);

static nnprobe_status enter(const op_call *call, const graph *g, tensor *results,
                            nnprobe_error *err)
{
    tensor *inputs = results + call->output_count + 1;
    for (size_t i = 0; i < call->input_count; i++)
        inputs[i] = i < call->output_count ? call->outputs[i] : call->inputs[i];
    return call->subgraphs->call(call->subgraphs->context, g, inputs, results, err);
}

static nnprobe_status with_scratch(const op_call *call, loop_rounds *rounds, nnprobe_error *err)
{
    const while_params *p = call->params;
    size_t count = call->output_count;
    TRY(check_signature(p->condition, call->input_count, 1, err));
    TRY(check_signature(p->body, call->input_count, count, err));
    if (count > call->input_count)
        return error_invalid(err, "the loop has more outputs than inputs");
    tensor *next = calloc(count + 1 + call->input_count, sizeof *next);
    TRY_ALLOC(next, err);
    for (size_t i = 0; i < count; i++)
        call->outputs[i] = tensor_share(&call->inputs[i]);
    nnprobe_status status = rounds(call, next, err);
    if (status != NNPROBE_OK)
        tensors_release(call->outputs, count);
    free(next);
    return status;
}

/* Widens the shapes until one more round would not change them. */
static nnprobe_status infer_rounds(const op_call *call, tensor *next, nnprobe_error *err)
{
    const while_params *p = call->params;
    tensors_release(call->outputs, call->output_count);
    for (bool changed = true; changed;) {
        if (call->subgraphs)
            TRY(enter(call, p->body, next, err));
        changed = false;
        for (size_t i = 0; i < call->output_count; i++) {
            shape before = call->outputs[i].shape;
            generalize_type(&call->outputs[i],
                            call->subgraphs ? &next[i] : &(tensor){.shape.rank = RANK_UNKNOWN});
            changed |= !shape_equal(&before, &call->outputs[i].shape);
        }
    }
    return call->subgraphs ? enter(call, p->condition, next, err) : NNPROBE_OK;
}

static nnprobe_status run_rounds(const op_call *call, tensor *next, nnprobe_error *err)
{
    const while_params *p = call->params;
    for (size_t round = 0;; round++) {
        TRY(enter(call, p->condition, next, err));
        bool is_flag = next->dtype == DTYPE_BOOL && tensor_count(next) == 1;
        bool goes_on = is_flag && *(const uint8_t *)next->data;
        tensor_release(next);
        if (!goes_on)
            return is_flag ? NNPROBE_OK : error_invalid(err, "the condition must be one bool");
        TRY_AT(enter(call, p->body, next, err), err, "round %zu", round);
        for (size_t i = 0; i < call->output_count; i++)
            tensor_replace(&call->outputs[i], next[i]);
    }
}

static nnprobe_status while_infer(const op_call *call, nnprobe_error *err)
{
    return with_scratch(call, infer_rounds, err);
}

static nnprobe_status while_run(const op_call *call, nnprobe_error *err)
{
    return with_scratch(call, run_rounds, err);
}

const core_op op_while = {
    .name = "While",
    .inputs = {0, SIZE_MAX},
    .infer = while_infer,
    .run = while_run,
    .runs_subgraphs = true,
};
