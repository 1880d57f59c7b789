/* Works out slots ahead of a run: for rules that look at them, and for constant steps. */
#include <stdlib.h>

#include "dialects/plan_parts.h"
#include "ops/conv.h"
#include "ops/direct.h"
#include "ops/in_place.h"
#include "ops/movement.h"

bool slot_can_be_symbolic(const plan_slot *s)
{
    const dtype_set types = DTYPE_BIT(DTYPE_BOOL) | DTYPE_BIT(DTYPE_INT32) | DTYPE_BIT(DTYPE_INT64);
    return dtype_in(s->public.dtype, types) && shape_is_small(&s->public.shape);
}

static nnprobe_status evaluate_value(plan_slot *s, const value_source *source, nnprobe_error *err)
{
    if (s->public.is_constant)
        return source->fetch(source->context, s->id, &s->contents, err);
    operand known = source->describe(source->context, s->id);
    if (!known.contents)
        return NNPROBE_OK;
    /* A copy, because the caller's data may be borrowed from something that the plan outlives. */
    TRY(tensor_new(known.contents->dtype, &known.contents->shape, &s->contents, err));
    memcpy(s->contents.data, known.contents->data, tensor_bytes(&s->contents));
    s->is_symbolic = known.is_symbolic;
    s->guards_contents = true;
    return NNPROBE_OK;
}

static nnprobe_status apply_step(plan_step *step, const value_source *source, nnprobe_error *err)
{
    tensor *operands = calloc(step->input_count + step->output_count, sizeof *operands);
    TRY_ALLOC(operands, err);
    for (size_t i = 0; i < step->input_count; i++)
        operands[i] = slot_tensor(step->inputs[i]);
    op_call call = step_call(step, operands, source);
    nnprobe_status status = op_apply(step->op, &call, err);
    for (size_t i = 0; status == NNPROBE_OK && i < step->output_count; i++) {
        tensor_replace(&step->outputs[i]->contents, call.outputs[i]);
        step->outputs[i]->was_evaluated = true;
    }
    free(operands);
    return status;
}

/* An abstract run follows small tensors only, and never enters a subgraph for its numbers. */
static bool is_worth_following(const plan_step *step)
{
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i] && !shape_is_small(&step->inputs[i]->public.shape))
            return false;
    return !step->op->runs_subgraphs && shape_is_small(&step->outputs[0]->public.shape);
}

static nnprobe_status evaluate_result(plan_slot *s, const value_source *source, nnprobe_error *err)
{
    plan_step *step = s->step;
    if (source->is_abstract && !s->public.is_constant && !is_worth_following(step))
        return NNPROBE_OK;
    bool all_known = true, all_numbers = true;
    for (size_t i = 0; i < step->input_count && all_known; i++) {
        plan_slot *input = step->inputs[i];
        if (!input)
            continue;
        TRY(slot_evaluate(input, source, err));
        all_known = input->contents.data != NULL;
        all_numbers = all_numbers && !input->is_symbolic;
    }
    if (all_known && all_numbers)
        return apply_step(step, source, err);
    if (!all_known || step->output_count != 1 || !slot_can_be_symbolic(s))
        return NNPROBE_OK;
    s->is_symbolic = true;
    return step_evaluate_symbols(step, &s->contents, err);
}

static nnprobe_status fill_with_unknowns(plan_slot *s, nnprobe_error *err)
{
    tensor unknowns;
    TRY(tensor_new(DTYPE_INT64, &s->public.shape, &unknowns, err));
    for (size_t i = 0; i < tensor_count(&unknowns); i++)
        ((dim *)unknowns.data)[i] = DIM_UNKNOWN;
    s->contents = unknowns;
    s->is_symbolic = true;
    return NNPROBE_OK;
}

/* Dimensions that all turn out to be numbers are ordinary contents. */
static nnprobe_status settle_symbols(plan_slot *s, nnprobe_error *err)
{
    for (size_t i = 0; i < tensor_count(&s->contents); i++)
        if (!dim_is_known(((const dim *)s->contents.data)[i]))
            return NNPROBE_OK;
    tensor numbers;
    TRY(tensor_cast(&s->contents, s->public.dtype, &numbers, err));
    tensor_replace(&s->contents, numbers);
    s->is_symbolic = false;
    return NNPROBE_OK;
}

/* The recursion is as deep as one rule's chain of steps. */
nnprobe_status slot_evaluate(plan_slot *s, const value_source *source, nnprobe_error *err)
{
    if (s->was_evaluated)
        return NNPROBE_OK;
    s->was_evaluated = true;
    if (s->origin == FROM_VALUE)
        TRY(evaluate_value(s, source, err));
    else if (s->origin == FROM_STORED)
        TRY(value_load(s->stored, &s->contents, err));
    else if (s->origin == FROM_STEP)
        TRY(evaluate_result(s, source, err));
    if (!s->contents.data && slot_can_be_symbolic(s))
        TRY(fill_with_unknowns(s, err));
    return s->is_symbolic && s->contents.data ? settle_symbols(s, err) : NNPROBE_OK;
}

operand plan_sketch(plan *made, size_t index, const value_source *source)
{
    plan_slot *s = made->outputs[index];
    operand known = {s->public.dtype, &s->public.shape};
    /* What fails here fails again in a real run, which reports it. */
    nnprobe_error ignored;
    if (shape_is_small(&s->public.shape) && slot_evaluate(s, source, &ignored) == NNPROBE_OK &&
        s->contents.data) {
        known.contents = &s->contents;
        known.is_symbolic = s->is_symbolic;
    }
    return known;
}

static nnprobe_status pack_weights(plan_step *step, const value_source *source, nnprobe_error *err)
{
    tensor *operands = calloc(step->input_count + step->output_count, sizeof *operands);
    TRY_ALLOC(operands, err);
    for (size_t i = 0; i < step->input_count + step->output_count; i++)
        operands[i] = slot_tensor(step->inputs[i]); /* The outputs follow the inputs. */
    op_call call = step_call(step, operands, source);
    nnprobe_status status = step->op->pack(&call, &step->packed, err);
    free(operands);
    return status;
}

static nnprobe_status prepare_step(plan_step *step, const value_source *source, nnprobe_error *err)
{
    size_t weights = step->op->packed_input;
    for (size_t i = 0; i < step->input_count; i++) {
        if (step->inputs[i] && step->inputs[i]->public.is_constant &&
            !(step->packed.data && i == weights))
            TRY(slot_evaluate(step->inputs[i], source, err));
    }
    if (step->op->pack && !step->packed.data && weights < step->input_count &&
        step->inputs[weights] && step->inputs[weights]->public.is_constant)
        return pack_weights(step, source, err);
    return NNPROBE_OK;
}

static size_t reader_count(const plan *made, const plan_slot *s)
{
    size_t count = 0;
    for (size_t i = 0; i < made->steps.count; i++)
        for (size_t j = 0; j < made->steps.items[i]->input_count; j++)
            count += made->steps.items[i]->inputs[j] == s;
    return count;
}

/* These operators take unaligned floats, so embeddings and weights need no copy out of the file. */
static void read_in_place(const plan *made, const plan_step *step)
{
    plan_slot *s = step->op == &op_gather ? step->inputs[0]
                   : step->op == &op_conv ? step->inputs[op_conv.packed_input]
                                          : NULL;
    if (s && s->last_reader == step && s->stored && s->public.is_constant && !s->was_evaluated &&
        !step->outputs[0]->public.is_constant && reader_count(made, s) == 1)
        s->was_evaluated = floats_in_place(s->stored, &s->contents);
}

nnprobe_status plan_prepare(plan *made, const value_source *source, bool is_large,
                            nnprobe_error *err)
{
    TRY(plan_stream_weights(made, is_large, err));
    for (size_t i = 0; i < made->steps.count; i++) {
        plan_step *step = made->steps.items[i];
        bool is_constant = step->output_count > 0 && step->outputs[0]->public.is_constant;
        read_in_place(made, step);
        /* In order, so that a long chain of constant steps never recurses. */
        if (step->is_needed)
            TRY(is_constant ? slot_evaluate(step->outputs[0], source, err)
                            : prepare_step(step, source, err));
    }
    for (size_t i = 0; i < made->output_count; i++)
        if (made->outputs[i] && made->outputs[i]->public.is_constant)
            TRY(slot_evaluate(made->outputs[i], source, err));
    plan_fuse_steps(made);
    TRY(plan_trace_needs(made, err));
    for (size_t i = 0; i < made->slots.count; i++) {
        plan_slot *s = made->slots.items[i];
        if (s->is_needed || s->guards_contents || !s->contents.data)
            continue;
        tensor_release(&s->contents);
        if (s->stored)
            model_evict(made->model, s->stored);
    }
    return NNPROBE_OK;
}
