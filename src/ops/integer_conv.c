#include <string.h>

#include "base/numbers.h"
#include "kernels/convert.h"
#include "kernels/panel_product.h"
#include "kernels/winograd.h"
#include "ops/conv_ending.h"
#include "ops/conv_parts.h"
#include "ops/direct.h"
#include "ops/padded_image.h"
#include "ops/support.h"

#define DTYPES_NARROW DTYPE_RANGE(DTYPE_INT2, DTYPE_INT16)

/* What is left after subtracting the zero point must fit in int16. */
static nnprobe_status check_zero_point(int64_t zero, dtype type, nnprobe_error *err)
{
    if (type == DTYPE_INT16 && zero != 0)
        return error_unsupported(err, "int16 operands need the zero point 0, not %lld",
                                 (long long)zero);
    if (zero < INT8_MIN || zero > UINT8_MAX)
        return error_invalid(err, "the zero point %lld is outside the range of %s", (long long)zero,
                             dtype_name(type));
    return NNPROBE_OK;
}

static dtype sum_type(const op_call *call)
{
    bool is_wide =
        call->inputs[DATA].dtype == DTYPE_INT16 || call->inputs[WEIGHTS].dtype == DTYPE_INT16;
    return is_wide ? DTYPE_INT64 : DTYPE_INT32;
}

static nnprobe_status integer_conv_infer(const op_call *call, nnprobe_error *err)
{
    const conv_params *p = call->params;
    dtype weights = call->inputs[WEIGHTS].dtype;
    for (size_t i = WEIGHTS; i < call->input_count; i++)
        if (op_optional(call, i) &&
            !dtype_in(call->inputs[i].dtype, i == WEIGHTS ? DTYPES_NARROW : DTYPES_INT))
            return error_unsupported(err,
                                     "integer convolution with an operand of %s is not supported",
                                     dtype_name(call->inputs[i].dtype));
    TRY(conv_infer_as(call, p->ending ? p->ending->result : sum_type(call), err));
    size_t zeros = p->weight_zero_point_count;
    if (zeros > 1 && dims_differ((dim)zeros, conv_filter_shape(call).dims[0]))
        return error_invalid(err, "the weights have %zu zero points for %lld output channels",
                             zeros, (long long)conv_filter_shape(call).dims[0]);
    for (size_t i = 0; i < zeros; i++)
        TRY(check_zero_point(p->weight_zero_points[i], weights, err));
    return conv_check_count(call, ZERO_POINT, "input's zero point", 1, err);
}

static int64_t farthest_from(int64_t zero, dtype type)
{
    return max_int(dtype_max(type) - zero, zero - dtype_min(type));
}

static int64_t largest_product(const op_call *call)
{
    const conv_params *p = call->params;
    dtype input = call->inputs[DATA].dtype, weights = call->inputs[WEIGHTS].dtype;
    int64_t weight = farthest_from(0, weights);
    for (size_t i = 0; i < p->weight_zero_point_count; i++)
        weight = max_int(weight, farthest_from(p->weight_zero_points[i], weights));
    /* The input's zero point may change from run to run. */
    return weight * max_int(farthest_from(INT8_MIN, input), farthest_from(UINT8_MAX, input));
}

/* Whether all stored bytes lie within the bounds. */
static bool lie_within(const tensor *t, int64_t least, int64_t most)
{
    enum { RUN = 64 }; /* Compilers vectorise a loop of known length. */
    least = max_int(least, dtype_min(t->dtype));
    most = min_int(most, dtype_max(t->dtype));
    if (least > most || (least == dtype_min(t->dtype) && most == dtype_max(t->dtype)))
        return least <= most;
    const uint8_t *in = t->data, low = (uint8_t)least, span = (uint8_t)(most - least);
    size_t i = 0, count = tensor_count(t);
    uint8_t is_outside = 0;
    for (; i + RUN <= count && !is_outside; i += RUN)
        for (size_t k = 0; k < RUN; k++)
            is_outside |= (uint8_t)(in[i + k] - low) > span;
    for (; i < count && !is_outside; i++)
        is_outside |= (uint8_t)(in[i] - low) > span;
    return !is_outside;
}

static bool weights_suit_bytes(const op_call *call, const filter_layout *f)
{
    const conv_params *p = call->params;
    const layer_loops cpu = layer_loops_for_cpu();
    /* Winograd's method gains more than products of small weights do. */
    if (!cpu.byte_strip || sum_type(call) != DTYPE_INT32 || filters_are_depthwise(f) ||
        (cpu.needs_small_weights && f->taps == FILTER_TAPS))
        return false;
    int64_t least = INT64_MIN, most = INT64_MAX;
    for (size_t i = 0; i < max_size(p->weight_zero_point_count, 1); i++) {
        int64_t zero = p->weight_zero_point_count ? p->weight_zero_points[i] : 0;
        least = max_int(least, zero + (cpu.needs_small_weights ? -SMALL_WEIGHT : INT8_MIN));
        most = min_int(most, zero + (cpu.needs_small_weights ? SMALL_WEIGHT : INT8_MAX));
    }
    return lie_within(&call->inputs[WEIGHTS], least, most);
}

static void center(const loops *cpu, const tensor *t, size_t first, size_t count, int64_t zero,
                   int16_t *out)
{
    if (t->dtype == DTYPE_INT16)
        memcpy(out, tensor_at(t, first), count * sizeof *out);
    else
        cpu->center_bytes(tensor_at(t, first), dtype_min(t->dtype) < 0, (int)zero, out, count);
}

typedef struct packing {
    const conv_params *params;
    filter_layout layout;
    const loops *cpu;
    tensor filters, scratch; /* The scratch holds one filter per thread. */
    int16_t *packed;
} packing;

/* A whole panel, so that threads do not write to the same cache lines. */
static void pack_some_filters(void *context, size_t index, size_t worker)
{
    const packing *job = context;
    const filter_layout *f = &job->layout;
    size_t size = f->taps * f->inputs, zeros = job->params->weight_zero_point_count;
    size_t end = min_size((index + 1) * TILE_COLUMNS, f->groups * f->outputs);
    int16_t *filter = tensor_at(&job->scratch, worker * size);
    for (size_t o = index * TILE_COLUMNS; o < end; o++) {
        center(job->cpu, &job->filters, o * size, size,
               zeros ? job->params->weight_zero_points[o % zeros] : 0, filter);
        pack_filter(f, o, filter, job->packed);
    }
}

static nnprobe_status pack_filters(const op_call *call, packing *job, tensor *out,
                                   nnprobe_error *err)
{
    const filter_layout *f = &job->layout;
    shape scratch = {2, {(dim)thread_pool_size(call->pool), (dim)(f->taps * f->inputs)}};
    TRY(tensor_transpose(&call->inputs[WEIGHTS], &job->params->weight_order, &job->filters, err));
    TRY(tensor_new(DTYPE_INT16, &scratch, &job->scratch, err));
    /* Its type tells the run how the filters are packed. */
    shape packed = {1, {(dim)packed_filter_size(f) * (f->uses_bytes ? 2 : 1)}};
    TRY(tensor_new(f->uses_bytes ? DTYPE_INT8 : DTYPE_INT16, &packed, out, err));
    job->packed = out->data;
    if (f->outputs % TILE_COLUMNS != 0 || tensor_count(&job->filters) == 0)
        memset(out->data, 0, tensor_bytes(out));
    if (tensor_count(&job->filters) > 0)
        thread_pool_run(call->pool, panels_for(f->groups * f->outputs), pack_some_filters, job);
    return NNPROBE_OK;
}

static nnprobe_status integer_conv_pack(const op_call *call, tensor *out, nnprobe_error *err)
{
    packing job = {call->params, conv_layout(call), loops_for_cpu()};
    job.layout.uses_bytes = weights_suit_bytes(call, &job.layout);
    nnprobe_status status = pack_filters(call, &job, out, err);
    tensor_release(&job.filters);
    tensor_release(&job.scratch);
    return status;
}

/* All with channels last. */
typedef struct integer_buffers {
    tensor input, centered, bias, result;
    bool has_bytes; /* Then `centered` is not centered, but has the next for its zero point. */
    int32_t zero;
    padded_image image;
} integer_buffers;

static nnprobe_status center_input(const op_call *call, const permutation *to_last,
                                   bool wants_bytes, integer_buffers *b, nnprobe_error *err)
{
    const loops *cpu = loops_for_cpu();
    const tensor *x = &call->inputs[DATA], *zero_point = op_optional(call, ZERO_POINT);
    int64_t zero = 0;
    if (zero_point)
        convert(cpu, zero_point->dtype, zero_point->data, DTYPE_INT64, &zero, 1);
    TRY(check_zero_point(zero, x->dtype, err));
    TRY(tensor_transpose(x, to_last, &b->input, err));
    size_t count = tensor_count(x);
    bool is_signed = dtype_min(x->dtype) < 0;
    b->has_bytes = wants_bytes && (is_signed ? zero <= INT8_MAX : zero >= 0);
    TRY(tensor_new(b->has_bytes ? DTYPE_UINT8 : DTYPE_INT16,
                   &(shape){1, {(dim)count + TILE_COLUMNS}}, &b->centered, err));
    if (b->has_bytes) {
        int shift = 128 * (is_signed - layer_loops_for_cpu().takes_signed_bytes);
        cpu->shift_bytes(b->input.data, (uint8_t)shift, b->centered.data, count);
        b->zero = (int32_t)zero + shift;
    } else {
        center(cpu, &b->input, 0, count, zero, b->centered.data);
    }
    memset(tensor_at(&b->centered, count), 0, TILE_COLUMNS * dtype_size(b->centered.dtype));
    b->centered.shape = b->input.shape;
    return NNPROBE_OK;
}

static nnprobe_status integer_conv_compute(const op_call *call, integer_buffers *b,
                                           nnprobe_error *err)
{
    const conv_params *p = call->params;
    const tensor *out = &call->outputs[0];
    int rank = out->shape.rank;
    permutation to_last = permutation_move(rank, channel_axis(p->channels, rank), rank - 1);
    shape result = shape_permute(&out->shape, &to_last);
    bool is_last = permutation_keeps_order(&to_last, &out->shape);
    filter_layout f = conv_layout(call);
    f.uses_bytes = call->packed->dtype == DTYPE_INT8;
    bool is_direct = is_last || !filters_are_depthwise(&f);
    TRY(center_input(call, &to_last, f.uses_bytes, b, err));
    const void *fill = b->has_bytes ? (void *)&(uint8_t){(uint8_t)b->zero} : &(int16_t){0};
    b->image = image_without_padding(&b->centered, &p->window, &result);
    bool uses_winograd = f.groups == 1 && !f.uses_bytes && sum_type(call) == DTYPE_INT32 &&
                         winograd_suits(&b->image.sliding, f.outputs) &&
                         winograd_is_exact(f.inputs, largest_product(call));
    if (!uses_winograd && !filters_are_depthwise(&f)) {
        padded_image_release(&b->image);
        TRY(padded_image_make(&b->centered, &p->window, CHANNELS_LAST, &result, fill, &b->image,
                              err));
    }
    TRY(conv_bias_or_zeros(call, sum_type(call), TILE_COLUMNS, &b->bias, err));
    if (!is_direct)
        TRY(tensor_new(out->dtype, &result, &b->result, err));
    integer_conv conv = {.sliding = &b->image.sliding,
                         .filters = f,
                         .image = b->image.elements.data,
                         .uses_winograd = uses_winograd,
                         .has_byte_image = b->has_bytes,
                         .zero = b->zero,
                         .packed = call->packed->data,
                         .is_wide = sum_type(call) == DTYPE_INT64,
                         .bias = b->bias.data,
                         .finish = p->ending ? &p->ending->finish : NULL,
                         .gives_channels_first = is_direct && !is_last,
                         .out = is_direct ? out->data : b->result.data};
    TRY(conv_integer(&conv, call->pool, err));
    permutation back = permutation_inverse(&to_last);
    if (!is_direct)
        op_store_transposed(call, &b->result, &back);
    return NNPROBE_OK;
}

static nnprobe_status integer_conv_run(const op_call *call, nnprobe_error *err)
{
    if (tensor_count(&call->outputs[0]) == 0)
        return NNPROBE_OK;
    integer_buffers b = {0};
    nnprobe_status status = integer_conv_compute(call, &b, err);
    tensor_release(&b.input);
    tensor_release(&b.centered);
    tensor_release(&b.bias);
    tensor_release(&b.result);
    padded_image_release(&b.image);
    return status;
}

const core_op op_integer_conv = {
    .name = "integer convolution",
    .inputs = {2, 4},
    .dtypes = DTYPES_NARROW,
    .infer = integer_conv_infer,
    .pack = integer_conv_pack,
    .packed_input = WEIGHTS,
    .packs_alike = conv_packs_alike,
    .absorb = integer_conv_absorb,
    .run = integer_conv_run,
    .cost = conv_cost,
};
