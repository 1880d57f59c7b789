#include "ops/conv.h"

#include <stdatomic.h>
#include <string.h>

#include "kernels/conv_float.h"
#include "kernels/copy.h"
#include "kernels/panel_product.h"
#include "kernels/parallel.h"
#include "kernels/winograd.h"
#include "ops/conv_ending.h"
#include "ops/conv_parts.h"
#include "ops/direct.h"
#include "ops/padded_image.h"
#include "ops/support.h"

static nnprobe_status conv_infer(const op_call *call, nnprobe_error *err)
{
    TRY(op_check_same_types(call, 0, err));
    return conv_infer_as(call, call->inputs[DATA].dtype, err);
}

/* Without spatial axes the two orders are the same, and rows make a better matrix product. */
static channel_order order_of(const conv_params *p)
{
    return p->window.rank > 0 ? p->channels : CHANNELS_LAST;
}

/* Moves the stored axes to where the kernels want them, with the output channels last. */
static permutation packing_order(const conv_params *p)
{
    int rank = p->weight_order.rank;
    permutation order = {rank};
    for (int i = 0; i + 1 < rank; i++) {
        int axis = order_of(p) == CHANNELS_LAST ? i + 1 : i > 0 ? i : rank - 1;
        order.axes[i] = p->weight_order.axes[axis];
    }
    order.axes[rank - 1] = p->weight_order.axes[0];
    return order;
}

/* Panels have two axes. A third tells the run that Winograd's method is accurate with them. */
enum { WINOGRAD_RANK = 3 };

typedef struct packing {
    filter_layout filters;
    const tensor *weights;
    float *packed;
    shape panel;
    int64_t from[MAX_RANK], to[MAX_RANK]; /* Strides. */
    bool has_inputs_first;
    atomic_bool *suits_winograd;
} packing;

static void pack_panel_range(const void *context, size_t first, size_t end)
{
    const packing *job = context;
    const filter_layout *f = &job->filters;
    shape panel = job->panel;
    size_t panels = panels_for(f->outputs), size = shape_count(&panel);
    int last = panel.rank - 1;
    for (size_t i = first; i < end; i++) {
        size_t output = i % panels * TILE_COLUMNS, channel = i / panels * f->outputs + output;
        float *packed = job->packed + i * size;
        panel.dims[last] = (dim)min_size(TILE_COLUMNS, f->outputs - output);
        if (panel.dims[last] < TILE_COLUMNS)
            memset(packed, 0, size * sizeof *packed);
        copy_strided(&panel, sizeof *packed,
                     tensor_at(job->weights, channel * (size_t)job->from[last]), job->from, packed,
                     job->to);
        if (atomic_load(job->suits_winograd) &&
            !winograd_is_accurate(packed, f->inputs, job->has_inputs_first))
            atomic_store(job->suits_winograd, false);
    }
}

static nnprobe_status pack_panels(const op_call *call, const tensor *weights, tensor *out,
                                  nnprobe_error *err)
{
    filter_layout f = conv_layout(call);
    size_t panels = f.groups * panels_for(f.outputs), size = f.taps * f.inputs * TILE_COLUMNS;
    TRY(tensor_new(DTYPE_FLOAT32, &(shape){2, {(dim)panels, (dim)size}}, out, err));
    permutation order = packing_order(call->params);
    atomic_bool suits_winograd = f.groups == 1 && f.taps == FILTER_TAPS;
    packing job = {f,
                   weights,
                   out->data,
                   shape_permute(&weights->shape, &order),
                   .has_inputs_first = order_of(call->params) == CHANNELS_FIRST,
                   .suits_winograd = &suits_winograd};
    int64_t stored[MAX_RANK];
    shape_strides(&weights->shape, stored);
    for (int i = 0; i < order.rank; i++)
        job.from[i] = stored[order.axes[i]];
    job.panel.dims[order.rank - 1] = TILE_COLUMNS;
    shape_strides(&job.panel, job.to);
    if (size > 0)
        parallel_ranges(call->pool, panels, size, pack_panel_range, &job);
    if (atomic_load(&suits_winograd))
        out->shape = (shape){WINOGRAD_RANK, {(dim)panels, (dim)size, 1}};
    return NNPROBE_OK;
}

static nnprobe_status pack_floats(const op_call *call, const tensor *weights, tensor *out,
                                  nnprobe_error *err)
{
    const conv_params *p = call->params;
    filter_layout f = conv_layout(call);
    if (conv_uses_stored_weights(call)) {
        *out = tensor_share(weights);
        return NNPROBE_OK;
    }
    if (!filters_are_depthwise(&f))
        return pack_panels(call, weights, out, err);
    permutation order = order_of(p) == CHANNELS_FIRST ? p->weight_order : packing_order(p);
    TRY(tensor_transpose(weights, &order, out, err));
    if ((uintptr_t)out->data % sizeof(float) == 0)
        return NNPROBE_OK;
    tensor borrowed = *out;
    *out = (tensor){0};
    return tensor_from_bytes(DTYPE_FLOAT32, &borrowed.shape,
                             (bytes){borrowed.data, tensor_bytes(&borrowed)}, out, err);
}

static nnprobe_status conv_pack(const op_call *call, tensor *out, nnprobe_error *err)
{
    tensor floats;
    TRY(tensor_cast(&call->inputs[WEIGHTS], DTYPE_FLOAT32, &floats, err));
    nnprobe_status status = pack_floats(call, &floats, out, err);
    tensor_release(&floats);
    return status;
}

static void multiply_stored_weights(const op_call *call, const tensor *bias)
{
    const conv_params *p = call->params;
    const tensor *x = &call->inputs[DATA];
    filter_layout f = conv_layout(call);
    apply_thin_layer(&(thin_layer){(size_t)x->shape.dims[0], f.inputs, f.outputs,
                                   p->weight_order.axes[0] == 0, x->data, bias->data,
                                   call->packed->data, call->outputs[0].data},
                     call->pool);
}

static float_bounds bounds_of(const conv_params *p)
{
    return p->ending ? p->ending->bounds : NO_BOUNDS;
}

static nnprobe_status slide_filters(const op_call *call, const tensor *bias, nnprobe_error *err)
{
    const conv_params *p = call->params;
    const tensor *x = &call->inputs[DATA], *out = &call->outputs[0];
    filter_layout f = conv_layout(call);
    padded_image image;
    nnprobe_status status = NNPROBE_OK;
    if (filters_are_depthwise(&f) && order_of(p) == CHANNELS_LAST)
        image = image_without_padding(x, &p->window, &out->shape);
    else if (filters_are_depthwise(&f))
        status = padded_planes_make(x, &p->window, &out->shape, 0, thread_pool_size(call->pool),
                                    &image, err);
    else
        status =
            padded_image_make(x, &p->window, order_of(p), &out->shape, &(float){0}, &image, err);
    float_conv conv = {.sliding = &image.sliding,
                       .channels_first = order_of(p) == CHANNELS_FIRST,
                       .batch = (size_t)x->shape.dims[0],
                       .groups = f.groups,
                       .inputs = f.inputs,
                       .outputs = f.outputs,
                       .image = image.elements.data,
                       .weights = call->packed->data,
                       .bias = bias->data,
                       .planes = &image.planes,
                       .bounds = bounds_of(p),
                       .out = out->data};
    if (status == NNPROBE_OK)
        status = conv_float(&conv, call->pool, err);
    padded_image_release(&image);
    return status;
}

/* Leaves *is_done false where the definition must be followed instead. */
static nnprobe_status try_winograd(const op_call *call, const tensor *bias, bool *is_done,
                                   nnprobe_error *err)
{
    if (call->packed->shape.rank != WINOGRAD_RANK)
        return NNPROBE_OK;
    const conv_params *p = call->params;
    const tensor *x = &call->inputs[DATA], *out = &call->outputs[0];
    int rank = x->shape.rank;
    permutation to_last = permutation_move(rank, channel_axis(p->channels, rank), rank - 1);
    shape image = shape_permute(&x->shape, &to_last), result = shape_permute(&out->shape, &to_last);
    sliding s = sliding_over(&image, &p->window, CHANNELS_LAST, &result);
    size_t outputs = (size_t)result.dims[rank - 1];
    bool channels_first = p->channels == CHANNELS_FIRST;
    if (p->groups > 1 || !winograd_suits(&s, outputs))
        return NNPROBE_OK;
    winograd_layer layer = {
        .sliding = &s,
        .is_float = true,
        .takes_channels_first = channels_first,
        .image = x->data,
        .panels = call->packed->data,
        .bias = bias->data,
        .bounds = bounds_of(p),
        .result = {out->data, outputs, s.positions, channels_first, sizeof(float)}};
    return winograd_convolve(&layer, call->pool, is_done, err);
}

static nnprobe_status conv_compute(const op_call *call, dtype original, nnprobe_error *err)
{
    (void)original;
    tensor bias;
    TRY(conv_bias_or_zeros(call, DTYPE_FLOAT32, 1, &bias, err));
    nnprobe_status status = NNPROBE_OK;
    bool is_done = conv_uses_stored_weights(call);
    if (is_done)
        multiply_stored_weights(call, &bias);
    else
        status = try_winograd(call, &bias, &is_done, err);
    if (status == NNPROBE_OK && !is_done)
        status = slide_filters(call, &bias, err);
    tensor_release(&bias);
    return status;
}

static nnprobe_status conv_run(const op_call *call, nnprobe_error *err)
{
    return op_run_as(DTYPE_FLOAT32, conv_compute, call, err);
}

const core_op op_conv = {
    .name = "convolution",
    .inputs = {2, 3},
    .dtypes = DTYPES_HALF | DTYPE_BIT(DTYPE_FLOAT32),
    .infer = conv_infer,
    .pack = conv_pack,
    .packed_input = WEIGHTS,
    .packs_alike = conv_packs_alike,
    .absorb = conv_absorb,
    .run = conv_run,
    .cost = conv_cost,
};
