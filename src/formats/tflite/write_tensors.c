/* The tensors of a revision, with their buffers and quantization. */
#include "base/numbers.h"
#include "formats/tflite/circle_schema.generated.h"
#include "formats/tflite/reviser.h"

static fb_vector stored_tensors(tflite_reviser *w, size_t graph_index)
{
    fb_reader *r = w->source.fb;
    fb_vector subgraphs = fb_list(r, w->source.root, TFLITE_MODEL_SUBGRAPHS, SCHEMA_TABLE);
    if (graph_index >= subgraphs.count)
        return (fb_vector){0};
    return fb_list(r, fb_child_at(r, subgraphs, graph_index), TFLITE_SUB_GRAPH_TENSORS,
                   SCHEMA_TABLE);
}

static bool keeps_quantization(const tflite_reviser *w, value_id id)
{
    const value *v = model_value(w->revised, id), *old = model_value(w->original, id);
    return revised_model_has(w->revised, id) && v->dtype == old->dtype &&
           quantization_equal(v->quantization, old->quantization);
}

/* The tensors that hold the parameters of a tensor's blocks: no node reads them. */
static void mark_block_parameters(tflite_reviser *w, value_id id, int32_t mark)
{
    fb_reader *r = w->source.fb;
    const value *v = model_value(w->original, id);
    fb_vector tensors = stored_tensors(w, v->owner->index);
    if (v->index >= tensors.count)
        return;
    fb_table details =
        fb_child(r, fb_child(r, fb_child_at(r, tensors, v->index), TFLITE_TENSOR_QUANTIZATION),
                 TFLITE_QUANTIZATION_PARAMETERS_DETAILS);
    for (uint32_t slot = TFLITE_BLOCKWISE_QUANTIZATION_SCALES;
         slot <= TFLITE_BLOCKWISE_QUANTIZATION_ZERO_POINTS; slot++) {
        uint64_t index = (uint64_t)fb_integer(r, details, slot, SCHEMA_INT32, 0);
        value_id holder = w->first_values[v->owner->index] + (value_id)index;
        if (index < tensors.count &&
            property_find(&model_value(w->original, holder)->metadata, "holds"))
            w->tensor_numbers[holder] = mark;
    }
}

static void choose_block_parameters(tflite_reviser *w, bool kept)
{
    for (value_id id = 0; (size_t)id < w->original->values.count; id++) {
        const quantization *q = model_value(w->original, id)->quantization;
        if (q && q->block_size > 0 && keeps_quantization(w, id) == kept)
            mark_block_parameters(w, id, kept ? 0 : LEFT_OUT);
    }
}

nnprobe_status tflite_number_tensors(tflite_reviser *w)
{
    const model *m = w->revised;
    w->tensor_numbers = ARENA_NEW(&w->arena, int32_t, m->values.count);
    w->tensor_counts = ARENA_NEW(&w->arena, size_t, m->graphs.count);
    w->first_values = ARENA_NEW(&w->arena, value_id, m->graphs.count);
    TRY_ALLOC(w->tensor_numbers && w->tensor_counts && w->first_values, w->err);
    for (size_t i = 1; i < m->graphs.count; i++)
        w->first_values[i] =
            w->first_values[i - 1] + (value_id)w->original->graphs.items[i - 1]->value_count;
    /* In this order, because tensors may share their parameters. */
    choose_block_parameters(w, false);
    choose_block_parameters(w, true);
    for (value_id id = 0; (size_t)id < m->values.count; id++) {
        bool stays = revised_model_has(m, id) && w->tensor_numbers[id] != LEFT_OUT;
        w->tensor_numbers[id] =
            stays ? (int32_t)w->tensor_counts[model_value(m, id)->owner->index]++ : LEFT_OUT;
        w->has_renumbered |= stays == ((size_t)id >= w->original->values.count);
        if (stays && (size_t)id < w->original->values.count) {
            const value *now = model_value(m, id), *before = model_value(w->original, id);
            w->has_other_needs |= now->dtype != before->dtype ||
                                  !shape_equal(&now->shape, &before->shape) ||
                                  !now->constant != !before->constant;
        }
    }
    return w->source.fb->status;
}

static nnprobe_status set_type(tflite_reviser *w, dtype type, fb_fields *out)
{
    const schema_constant *named =
        tflite_constant_named(schema_field_of(w->source.tensor_schema, TFLITE_TENSOR_TYPE)->names,
                              tflite_type_name(type));
    if (!named)
        return error_unsupported(w->err, "the format has no %s tensors", dtype_name(type));
    fb_set_integer(out, TFLITE_TENSOR_TYPE, SCHEMA_INT8, named->number);
    return NNPROBE_OK;
}

static void set_shape(tflite_reviser *w, const shape *s, fb_fields *out)
{
    bool has_rank = s->rank != RANK_UNKNOWN;
    fb_set_ref(out, TFLITE_TENSOR_SHAPE,
               tflite_add_dims(&w->builder, has_rank ? s : &(shape){0}, 1));
    if (has_rank && !shape_is_known(s))
        fb_set_ref(out, TFLITE_TENSOR_SHAPE_SIGNATURE, tflite_add_dims(&w->builder, s, -1));
    fb_set_integer(out, TFLITE_TENSOR_HAS_RANK, SCHEMA_BOOL, has_rank);
}

static nnprobe_status set_buffer(tflite_reviser *w, bytes content, fb_fields *out)
{
    /* Buffer 0 stands for no data, even in a file that has no buffers. */
    if (w->source.buffers.count + w->new_buffers.count == 0)
        TRY_ALLOC(LIST_ADD(&w->arena, &w->new_buffers), w->err);
    fb_set_integer(out, TFLITE_TENSOR_BUFFER, SCHEMA_UINT32,
                   (int64_t)(w->source.buffers.count + w->new_buffers.count));
    TRY_ALLOC(LIST_PUSH(&w->arena, &w->new_buffers, content), w->err);
    return NNPROBE_OK;
}

/* As float16, the only type that LiteRT takes. Whoever chose them has rounded them to it. */
static nnprobe_status add_block_scales(tflite_reviser *w, const value *v, int64_t *index)
{
    const quantization *q = v->quantization;
    uint16_t *halves = ARENA_NEW(&w->draft->file.arena, uint16_t, q->count);
    const char *name = arena_format(&w->arena, "%s_scales", v->name);
    TRY_ALLOC(halves && name, w->err);
    for (size_t i = 0; i < q->count; i++) {
        halves[i] = (uint16_t)(float_to_bits(q->scales[i] * 0x1p-112F) >> 13);
        if (float_from_half(halves[i]) != q->scales[i])
            return error_unsupported(w->err, "the scale %g of a block is no positive float16",
                                     q->scales[i]);
    }
    shape blocks = v->shape;
    blocks.dims[q->axis] = divide_up(blocks.dims[q->axis], q->block_size);
    fb_fields fields = {0};
    fb_set_ref(&fields, TFLITE_TENSOR_NAME, fb_add_string(&w->builder, name));
    set_shape(w, &blocks, &fields);
    TRY(set_type(w, DTYPE_FLOAT16, &fields));
    TRY(set_buffer(w, (bytes){(const uint8_t *)halves, q->count * sizeof *halves}, &fields));
    *index = (int64_t)(w->tensor_counts[w->graph] + w->block_parameters.count);
    fb_push_table(&w->builder, &w->block_parameters, &fields);
    return NNPROBE_OK;
}

static nnprobe_status set_blocks(tflite_reviser *w, const value *v, fb_fields *out)
{
    const quantization *q = v->quantization;
    const schema_table *schema =
        schema_field_of(w->source.tensor_schema, TFLITE_TENSOR_QUANTIZATION)->table;
    const schema_constant *kind = tflite_constant_named(
        schema_field_of(schema, TFLITE_QUANTIZATION_PARAMETERS_DETAILS)->names,
        "BlockwiseQuantization");
    bool is_symmetric = true;
    for (size_t i = 0; i < q->count; i++)
        is_symmetric &= q->zero_points[i] == 0;
    if (!kind || q->axis != v->shape.rank - 1 || !is_symmetric)
        return error_unsupported(w->err, "only symmetric blocks along the last axis of a TFLite "
                                         "tensor can be written");
    int64_t index = 0;
    TRY(add_block_scales(w, v, &index));
    fb_fields details = {0};
    fb_set_integer(&details, TFLITE_BLOCKWISE_QUANTIZATION_SCALES, SCHEMA_INT32, index);
    fb_set_integer(&details, TFLITE_BLOCKWISE_QUANTIZATION_ZERO_POINTS, SCHEMA_INT32, -1);
    fb_set_integer(&details, TFLITE_BLOCKWISE_QUANTIZATION_BLOCK_SIZE, SCHEMA_INT32, q->block_size);
    fb_set_integer(out, TFLITE_QUANTIZATION_PARAMETERS_DETAILS_TYPE, SCHEMA_UINT8, kind->number);
    fb_set_ref(out, TFLITE_QUANTIZATION_PARAMETERS_DETAILS, fb_add_table(&w->builder, &details));
    return NNPROBE_OK;
}

static nnprobe_status set_quantization(tflite_reviser *w, const value *v, fb_fields *out)
{
    const quantization *q = v->quantization;
    fb_fields fields = {0};
    if (!q)
        return NNPROBE_OK;
    if (q->block_size > 0) {
        TRY(set_blocks(w, v, &fields));
    } else {
        fb_set_ref(&fields, TFLITE_QUANTIZATION_PARAMETERS_SCALE,
                   fb_add_numbers(&w->builder, SCHEMA_FLOAT32, q->scales, q->count));
        fb_set_ref(&fields, TFLITE_QUANTIZATION_PARAMETERS_ZERO_POINT,
                   fb_add_numbers(&w->builder, SCHEMA_INT64, q->zero_points, q->count));
    }
    if (q->count > 1 && q->block_size == 0)
        fb_set_integer(&fields, TFLITE_QUANTIZATION_PARAMETERS_QUANTIZED_DIMENSION, SCHEMA_INT32,
                       q->axis);
    fb_set_ref(out, TFLITE_TENSOR_QUANTIZATION, fb_add_table(&w->builder, &fields));
    return NNPROBE_OK;
}

/* The stored bytes of an unchanged constant still suit the rest of its table. */
static nnprobe_status set_contents(tflite_reviser *w, const value *v, bool is_unchanged,
                                   fb_fields *out)
{
    if (!v->constant)
        return NNPROBE_OK;
    if (v->constant->problem)
        return error_invalid(w->err, "%s", v->constant->problem);
    if (v->constant->decode && !is_unchanged)
        return error_unsupported(w->err,
                                 "a second copy of sparse or packed data cannot be written");
    return set_buffer(w, v->constant->stored, out);
}

static nnprobe_status add_tensor(tflite_reviser *w, value_id id, fb_table stored, fb_ref_list *out)
{
    const value *v = model_value(w->revised, id);
    const value *old = fb_present(stored) ? model_value(w->original, id) : NULL;
    bool is_external =
        !w->source.is_circle &&
        fb_integer(w->source.fb, stored, TFLITE_TENSOR_EXTERNAL_BUFFER, SCHEMA_UINT32, 0) != 0;
    bool keeps_type = old && v->dtype == old->dtype;
    bool keeps_shape = old && shape_equal(&v->shape, &old->shape);
    bool keeps_contents = old && v->constant == old->constant;
    bool keeps_grid = old && keeps_quantization(w, id);
    uint32_t skipped = is_external ? FB_SLOT_BIT(TFLITE_TENSOR_EXTERNAL_BUFFER) : 0;
    if (!keeps_shape || !keeps_contents)
        skipped |= FB_SLOT_BIT(TFLITE_TENSOR_SHAPE) | FB_SLOT_BIT(TFLITE_TENSOR_SHAPE_SIGNATURE);
    if (!keeps_contents)
        skipped |= FB_SLOT_BIT(TFLITE_TENSOR_BUFFER) | FB_SLOT_BIT(TFLITE_TENSOR_SPARSITY) |
                   FB_SLOT_BIT(CIRCLE_TENSOR_COMPRESSION_TYPE);
    if (!keeps_grid)
        skipped |= FB_SLOT_BIT(TFLITE_TENSOR_QUANTIZATION);
    fb_fields fields = fb_copy_fields(&w->copier, stored, w->source.tensor_schema, skipped);
    if (!old)
        fb_set_ref(&fields, TFLITE_TENSOR_NAME, fb_add_string(&w->builder, v->name));
    if (!keeps_type || !keeps_contents)
        TRY(set_type(w, v->dtype, &fields));
    if (!keeps_shape || !keeps_contents)
        set_shape(w, &v->shape, &fields);
    if (!keeps_contents || is_external)
        TRY(set_contents(w, v, keeps_contents, &fields));
    if (!keeps_grid)
        TRY(set_quantization(w, v, &fields));
    fb_push_table(&w->builder, out, &fields);
    return w->source.fb->status;
}

nnprobe_status tflite_add_tensors(tflite_reviser *w, fb_table subgraph, fb_ref *out)
{
    fb_reader *r = w->source.fb;
    fb_vector stored = fb_list(r, subgraph, TFLITE_SUB_GRAPH_TENSORS, SCHEMA_TABLE);
    size_t old_count = w->original->values.count;
    fb_ref_list tensors = {0};
    w->block_parameters = (fb_ref_list){0};
    for (size_t i = 0; i < stored.count + w->revised->values.count - old_count; i++) {
        bool is_old = i < stored.count;
        value_id id = is_old ? w->first_values[w->graph] + (value_id)i
                             : (value_id)(old_count + i - stored.count);
        const value *v = model_value(w->revised, id);
        if (w->tensor_numbers[id] != LEFT_OUT && v->owner->index == w->graph)
            TRY_AT(add_tensor(w, id, is_old ? fb_child_at(r, stored, i) : (fb_table){0}, &tensors),
                   w->err, "tensor \"%s\"", v->name);
    }
    for (size_t i = 0; i < w->block_parameters.count; i++)
        fb_push(&w->builder, &tensors, w->block_parameters.items[i]);
    *out = fb_add_list(&w->builder, &tensors);
    return r->status;
}
