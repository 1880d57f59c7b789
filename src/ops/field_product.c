#include "ops/field_product.h"

#include "base/numbers.h"
#include "kernels/loops.h"
#include "kernels/quantize.h"
#include "kernels/streamed_product.h"
#include "ops/support.h"

enum { DATA, FIELDS, SCALES, ZERO_POINTS, BIAS };

static nnprobe_status field_product_infer(const op_call *call, nnprobe_error *err)
{
    const field_product_params *p = call->params;
    const shape *x = &call->inputs[DATA].shape;
    if (x->rank != 2 || x->dims[1] != (dim)p->inputs)
        return error_invalid(err, "%s does not fit weights of %zux%zu", shape_format(x).text,
                             p->outputs, p->inputs);
    return op_result(call, DTYPE_FLOAT32, &(shape){2, {x->dims[0], (dim)p->outputs}});
}

static void read_fields(const void *context, size_t output, size_t first, size_t count, float *out)
{
    const op_call *call = context;
    const field_product_params *p = call->params;
    const tensor *zeros = &call->inputs[ZERO_POINTS];
    const float *scales = call->inputs[SCALES].data;
    const loops *cpu = loops_for_cpu();
    size_t per_byte = 8 / (size_t)p->bits, start = output * p->inputs + first;
    size_t block = start / p->block_size, skipped = start % p->block_size;
    uint8_t fields[STREAMED_MOST_READ];
    split_bytes((const uint8_t *)call->inputs[FIELDS].data + start / per_byte, p->bits, fields,
                count / per_byte);
    for (size_t done = 0, length; done < count; done += length, block++, skipped = 0) {
        length = min_size(p->block_size - skipped, count - done);
        float zero = zeros->dtype == DTYPE_UINT8 ? (float)((const uint8_t *)zeros->data)[block]
                                                 : ((const float *)zeros->data)[block];
        cpu->dequantize_run(DTYPE_UINT8, fields + done, scales[block], zero, out + done, length);
    }
}

static nnprobe_status field_product_run(const op_call *call, nnprobe_error *err)
{
    const field_product_params *p = call->params;
    const tensor *x = &call->inputs[DATA], *bias = op_optional(call, BIAS);
    streamed_product product = {.rows = (size_t)x->shape.dims[0],
                                .inputs = p->inputs,
                                .outputs = p->outputs,
                                .in = x->data,
                                .bias = bias ? bias->data : NULL,
                                .out = call->outputs[0].data,
                                .weights = call,
                                .read = read_fields};
    return multiply_streamed(&product, call->pool, err);
}

const core_op op_field_product = {
    .name = "a fully connected layer",
    .inputs = {4, 5},
    .dtypes = DTYPE_BIT(DTYPE_FLOAT32),
    .infer = field_product_infer,
    .run = field_product_run,
};
