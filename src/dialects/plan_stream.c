/* A language model's weights are many times the memory that a run may take once they are floats. So
 * its layers and lookups read them where they are stored. */
#include "base/numbers.h"
#include "dialects/plan_parts.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/field_product.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/stored_rows.h"

/* The step of this operator that made the slot's elements, in any shape; or NULL. */
static const plan_step *made_by(const plan_slot *s, const core_op *op)
{
    while (s->origin == FROM_STEP && s->step->op == &op_reshape)
        s = s->step->inputs[0];
    return s->origin == FROM_STEP && s->step->op == op ? s->step : NULL;
}

/* True if the slot is a stored matrix as float32. */
static bool is_stored_matrix(const plan *made, const plan_slot *s, stored_matrix *out)
{
    if (s->public.dtype != DTYPE_FLOAT32)
        return false;
    if (s->origin == FROM_STEP && s->step->op == &op_cast)
        s = s->step->inputs[0];
    return s->origin == FROM_VALUE && s->public.is_constant &&
           stored_matrix_of(made->model, s->stored, out);
}

static bool is_dense_layer(const plan_step *step)
{
    const conv_params *p = step->params;
    return step->op == &op_conv && p->window.rank == 0 && p->groups == 1;
}

static bool has_outputs_first(const plan_step *layer)
{
    return ((const conv_params *)layer->params)->weight_order.axes[0] == 0;
}

static bool is_lookup(const plan_step *step)
{
    return step->op == &op_gather && ((const gather_params *)step->params)->axis == 0;
}

/* Whether it takes a matrix with a scale and a zero point for each row, and gives float32. */
static bool dequantizes_rows(const plan_step *step)
{
    const quantize_params *p = step->params;
    const shape *rows = &step->inputs[0]->public.shape;
    const plan_slot *zeros = step->input_count > 2 ? step->inputs[2] : NULL;
    return p->result == DTYPE_FLOAT32 && p->axis == 0 && p->block_size == 0 && rows->rank == 2 &&
           step->inputs[1]->public.dtype == DTYPE_FLOAT32 &&
           shape_equal(&step->inputs[1]->public.shape, &(shape){1, {rows->dims[0]}}) && zeros &&
           dtype_in(zeros->public.dtype, DTYPE_BIT(DTYPE_UINT8) | DTYPE_BIT(DTYPE_FLOAT32));
}

static nnprobe_status stream_fields(plan *made, plan_step *layer, nnprobe_error *err)
{
    const shape *weights = &layer->inputs[1]->public.shape;
    const plan_step *scaling = made_by(layer->inputs[1], &op_dequantize);
    const plan_step *splitting = scaling ? made_by(scaling->inputs[0], &op_split_bytes) : NULL;
    if (!splitting || !has_outputs_first(layer) || !dequantizes_rows(scaling) ||
        !shape_is_known(weights) || shape_count(weights) == 0)
        return NNPROBE_OK;
    field_product_params params = {*(const int *)splitting->params, (size_t)weights->dims[0],
                                   (size_t)weights->dims[1],
                                   (size_t)scaling->inputs[0]->public.shape.dims[1]};
    if (params.inputs % params.block_size != 0 || params.block_size * (size_t)params.bits % 8 != 0)
        return NNPROBE_OK;
    plan_slot *operands[] = {layer->inputs[0],
                             splitting->inputs[0],
                             scaling->inputs[1],
                             scaling->inputs[2],
                             layer->input_count > 2 ? layer->inputs[2] : NULL,
                             layer->outputs[0]};
    plan_slot **kept = arena_copy(&made->arena, operands, COUNT_OF(operands), sizeof *operands);
    const void *kept_params = arena_copy(&made->arena, &params, 1, sizeof params);
    TRY_ALLOC(kept && kept_params, err);
    size_t inputs = COUNT_OF(operands) - 1;
    *layer = (plan_step){&op_field_product, kept_params, kept, kept + inputs, inputs, 1};
    made->widest_step = max_size(made->widest_step, COUNT_OF(operands));
    return NNPROBE_OK;
}

static nnprobe_status stream_matrix(plan *made, plan_step *step, const core_op *op,
                                    const stored_matrix *matrix, nnprobe_error *err)
{
    step->op = op;
    step->inputs[1] = NULL;
    TRY_ALLOC(step->params = arena_copy(&made->arena, matrix, 1, sizeof *matrix), err);
    return NNPROBE_OK;
}

static nnprobe_status stream_step(plan *made, plan_step *step, bool is_large, nnprobe_error *err)
{
    stored_matrix matrix;
    bool is_decoder = made->model->dialect == DIALECT_DECODER;
    if (is_decoder && is_lookup(step) && is_stored_matrix(made, step->inputs[0], &matrix)) {
        step->inputs[0] = step->inputs[1];
        return stream_matrix(made, step, &op_stored_lookup, &matrix, err);
    }
    if (!is_dense_layer(step))
        return NNPROBE_OK;
    if (!(is_decoder || is_large) || !is_stored_matrix(made, step->inputs[1], &matrix))
        return stream_fields(made, step, err);
    if (!is_decoder && !matrix.blocks && matrix.type == DTYPE_FLOAT32 &&
        step->inputs[0]->public.shape.dims[0] <= THIN_LAYER_ROWS)
        return NNPROBE_OK;
    if (has_outputs_first(step))
        return stream_matrix(made, step, &op_stored_product, &matrix, err);
    return matrix.blocks ? NNPROBE_OK
                         : stream_matrix(made, step, &op_stored_product_by_input, &matrix, err);
}

nnprobe_status plan_stream_weights(plan *made, bool is_large, nnprobe_error *err)
{
    bool has_changed = false;
    for (size_t i = 0; i < made->steps.count; i++) {
        const core_op *before = made->steps.items[i]->op;
        TRY(stream_step(made, made->steps.items[i], is_large, err));
        has_changed |= made->steps.items[i]->op != before;
    }
    return has_changed ? plan_trace_needs(made, err) : NNPROBE_OK;
}
