/* Samples of different lengths each get a plan of their own, but need the same packed weights. */
#include "base/numbers.h"
#include "dialects/plan_parts.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

static bool are_same_constant(const plan_slot *a, const plan_slot *b)
{
    if (!a || !b || !a->public.is_constant || !b->public.is_constant || a->origin != b->origin ||
        a->public.dtype != b->public.dtype || !shape_equal(&a->public.shape, &b->public.shape))
        return false;
    if (a->origin != FROM_STEP)
        return a->stored && a->stored == b->stored;
    const core_op *op = a->step->op;
    return op == b->step->op && (op == &op_cast || op == &op_reshape) &&
           are_same_constant(a->step->inputs[0], b->step->inputs[0]);
}

static bool needs_same_packing(const plan_step *step, const plan_step *other)
{
    enum { MOST_OPERANDS = 6 };
    const core_op *op = step->op;
    if (op != other->op || !other->packed.storage ||
        max_size(step->input_count, other->input_count) >= MOST_OPERANDS ||
        !are_same_constant(step->inputs[op->packed_input], other->inputs[op->packed_input]))
        return false;
    const plan_step *both[] = {step, other};
    tensor operands[2][MOST_OPERANDS];
    op_call calls[2];
    for (size_t i = 0; i < 2; i++) {
        for (size_t k = 0; k <= both[i]->input_count; k++)
            operands[i][k] = slot_tensor(both[i]->inputs[k]); /* The output follows the inputs. */
        calls[i] = step_call(both[i], operands[i], &(value_source){0});
    }
    return op->packs_alike(&calls[0], &calls[1]);
}

nnprobe_status plan_borrow_weights(plan *made, const plan *earlier, nnprobe_error *err)
{
    bool has_borrowed = false;
    for (size_t i = 0; i < min_size(made->steps.count, earlier->steps.count); i++) {
        plan_step *step = made->steps.items[i];
        if (step->is_needed && needs_same_packing(step, earlier->steps.items[i])) {
            step->packed = tensor_share(&earlier->steps.items[i]->packed);
            has_borrowed = true;
        }
    }
    return has_borrowed ? plan_trace_needs(made, err) : NNPROBE_OK;
}
