#include "ops/stored_rows.h"

#include "base/numbers.h"
#include "kernels/convert.h"
#include "kernels/streamed_product.h"
#include "ops/direct.h"
#include "ops/support.h"

bool stored_matrix_of(const model *m, const value *v, stored_matrix *out)
{
    const constant *c = v->constant;
    if (!c || c->problem || (c->decode && !c->blocks) || v->shape.rank != 2 ||
        !shape_is_known(&v->shape) || shape_count(&v->shape) == 0 ||
        !dtype_in(v->dtype, DTYPES_HALF | DTYPE_BIT(DTYPE_FLOAT32)))
        return false;
    const block_format *blocks = c->decode ? c->blocks : NULL;
    size_t rows = (size_t)v->shape.dims[0], columns = (size_t)v->shape.dims[1];
    size_t row_size =
        blocks ? columns / blocks->length * blocks->size : columns * dtype_size(v->dtype);
    *out = (stored_matrix){m, c->stored.data, v->dtype, blocks, rows, columns, row_size};
    return row_size > 0 && c->stored.size / row_size >= rows;
}

void stored_matrix_read(const stored_matrix *w, size_t row, size_t first, size_t count, float *out)
{
    const uint8_t *start = w->data + row * w->row_size;
    const block_format *blocks = w->blocks;
    if (blocks) {
        blocks->unpack(blocks, start + first / blocks->length * blocks->size,
                       count / blocks->length, out);
        return;
    }
    start += first * dtype_size(w->type);
    if (w->type == DTYPE_FLOAT32) {
        memcpy(out, start, count * sizeof *out);
        return;
    }
    /* A safetensors file need not align its tensors. */
    uint16_t aligned[BLOCK];
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t length = min_size(BLOCK, count - done);
        memcpy(aligned, start + done * sizeof *aligned, length * sizeof *aligned);
        convert(loops_for_cpu(), w->type, aligned, DTYPE_FLOAT32, out + done, length);
    }
}

size_t stored_matrix_slab(const stored_matrix *w)
{
    enum { SLAB_BYTES = 64 << 20 };
    return round_up(SLAB_BYTES / w->row_size + 1, STREAMED_OUTPUTS);
}

void stored_matrix_evict(const stored_matrix *w, size_t first, size_t count)
{
    /* Mapping the pages again takes time, which only a large model's memory is worth. */
    const size_t large = (size_t)384 << 20;
    const model *m = w->model;
    size_t size = 0;
    for (size_t i = 0; i < m->files.count; i++)
        size += m->files.items[i].contents.size;
    for (size_t i = 0; i < m->files.count && size >= large; i++)
        mapped_file_evict(&m->files.items[i],
                          (bytes){w->data + first * w->row_size, count * w->row_size});
}

static nnprobe_status infer_product(const op_call *call, size_t inputs, size_t outputs,
                                    nnprobe_error *err)
{
    const tensor *x = &call->inputs[0], *bias = op_optional(call, 2);
    TRY(op_check_same_types(call, 0, err));
    if (x->shape.rank != 2 || x->shape.dims[1] != (dim)inputs ||
        (bias && tensor_count(bias) != outputs))
        return error_invalid(err, "%s does not fit weights of %zux%zu",
                             shape_format(&x->shape).text, outputs, inputs);
    return op_result(call, DTYPE_FLOAT32, &(shape){2, {x->shape.dims[0], (dim)outputs}});
}

static nnprobe_status product_infer(const op_call *call, nnprobe_error *err)
{
    const stored_matrix *w = call->params;
    return infer_product(call, w->columns, w->rows, err);
}

static nnprobe_status by_input_infer(const op_call *call, nnprobe_error *err)
{
    const stored_matrix *w = call->params;
    return infer_product(call, w->rows, w->columns, err);
}

static void read_weights(const void *context, size_t row, size_t first, size_t count, float *out)
{
    stored_matrix_read(context, row, first, count, out);
}

static void forget_weights(const void *context, size_t first, size_t count)
{
    stored_matrix_evict(context, first, count);
}

static streamed_product product_of(const op_call *call)
{
    const tensor *x = &call->inputs[0], *bias = op_optional(call, 2);
    return (streamed_product){.rows = (size_t)x->shape.dims[0],
                              .inputs = (size_t)x->shape.dims[1],
                              .outputs = (size_t)call->outputs[0].shape.dims[1],
                              .in = x->data,
                              .bias = bias ? bias->data : NULL,
                              .out = call->outputs[0].data,
                              .weights = call->params,
                              .read = read_weights};
}

static nnprobe_status product_run(const op_call *call, nnprobe_error *err)
{
    streamed_product product = product_of(call);
    product.slab = stored_matrix_slab(call->params);
    product.forget = forget_weights;
    return multiply_streamed(&product, call->pool, err);
}

static nnprobe_status by_input_run(const op_call *call, nnprobe_error *err)
{
    streamed_product product = product_of(call);
    product.has_inputs_first = true;
    TRY(multiply_streamed(&product, call->pool, err));
    stored_matrix_evict(call->params, 0, product.inputs);
    return NNPROBE_OK;
}

const core_op op_stored_product = {
    .name = "a fully connected layer",
    .inputs = {1, 3},
    .dtypes = DTYPE_BIT(DTYPE_FLOAT32),
    .infer = product_infer,
    .run = product_run,
};

const core_op op_stored_product_by_input = {
    .name = "a fully connected layer",
    .inputs = {1, 3},
    .dtypes = DTYPE_BIT(DTYPE_FLOAT32),
    .infer = by_input_infer,
    .run = by_input_run,
};

static nnprobe_status lookup_infer(const op_call *call, nnprobe_error *err)
{
    shape result = call->inputs[0].shape;
    TRY(shape_append(&result, (dim)((const stored_matrix *)call->params)->columns, err));
    return op_result(call, DTYPE_FLOAT32, &result);
}

static nnprobe_status lookup_run(const op_call *call, nnprobe_error *err)
{
    const stored_matrix *w = call->params;
    for (size_t i = 0; i < tensor_count(&call->inputs[0]); i++) {
        int64_t row = tensor_integer_at(&call->inputs[0], i);
        if (row < 0 || (size_t)row >= w->rows)
            return error_invalid(err, "the index %lld is outside an axis of size %zu",
                                 (long long)row, w->rows);
        stored_matrix_read(w, (size_t)row, 0, w->columns,
                           tensor_at(&call->outputs[0], i * w->columns));
    }
    stored_matrix_evict(w, 0, w->rows);
    return NNPROBE_OK;
}

const core_op op_stored_lookup = {
    .name = "gather",
    .inputs = {1, 2},
    .dtypes = DTYPES_INT,
    .infer = lookup_infer,
    .run = lookup_run,
};
