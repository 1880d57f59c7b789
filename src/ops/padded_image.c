#include "ops/padded_image.h"

#include "base/numbers.h"
#include "kernels/copy.h"

static sliding_axis describe_axis(const window *w, int axis, int64_t input, int64_t output)
{
    int64_t reach = (output - 1) * w->stride[axis] + window_extent(w, axis);
    return (sliding_axis){
        .input = (size_t)input,
        .before = (size_t)w->pad_before[axis],
        .padded = (size_t)max_int(reach, w->pad_before[axis] + input),
        .output = (size_t)output,
        .size = (size_t)w->size[axis],
        .stride = (size_t)w->stride[axis],
        .dilation = (size_t)w->dilation[axis],
    };
}

static nnprobe_status list_taps(padded_image *image, nnprobe_error *err)
{
    sliding *s = &image->sliding;
    _Static_assert(sizeof(size_t) <= sizeof(uint64_t), "offsets must fit");
    TRY(tensor_new(DTYPE_UINT64, &(shape){1, {(dim)s->taps}}, &image->tap_offsets, err));
    s->tap_offsets = image->tap_offsets.data;
    for (size_t tap = 0; tap < s->taps; tap++) {
        size_t rest = tap, stride = s->channels, offset = 0;
        for (int i = WIDTH; i >= DEPTH; i--) {
            offset += rest % s->axes[i].size * s->axes[i].dilation * stride;
            rest /= s->axes[i].size;
            stride *= s->axes[i].padded;
        }
        s->tap_offsets[tap] = offset;
    }
    return NNPROBE_OK;
}

static nnprobe_status copy_with_border(const tensor *x, const shape *padded, const int64_t *before,
                                       const void *fill, tensor *out, nnprobe_error *err)
{
    size_t count = shape_count(padded) + 1, size = dtype_size(x->dtype);
    TRY(tensor_new(x->dtype, &(shape){1, {(dim)count}}, out, err));
    fill_elements(out->data, fill, size, count);
    if (tensor_count(x) == 0)
        return NNPROBE_OK;
    int64_t in_strides[MAX_RANK], out_strides[MAX_RANK], corner = 0;
    shape_strides(&x->shape, in_strides);
    shape_strides(padded, out_strides);
    for (int i = 0; i < padded->rank; i++)
        corner += before[i] * out_strides[i];
    copy_strided(&x->shape, size, x->data, in_strides, tensor_at(out, (size_t)corner), out_strides);
    return NNPROBE_OK;
}

nnprobe_status padded_image_make(const tensor *x, const window *w, channel_order order,
                                 const shape *result, const void *fill, padded_image *out,
                                 nnprobe_error *err)
{
    *out = (padded_image){.sliding = {.cells = 1, .positions = 1, .taps = 1}};
    sliding *s = &out->sliding;
    size_t channels = (size_t)x->shape.dims[channel_axis(order, x->shape.rank)];
    s->images = (size_t)x->shape.dims[0] * (order == CHANNELS_FIRST ? channels : 1);
    s->channels = order == CHANNELS_FIRST ? 1 : channels;
    shape padded = x->shape;
    int64_t before[MAX_RANK] = {0};
    for (int i = 0; i < SLIDING_AXES; i++) {
        int axis = i - (SLIDING_AXES - w->rank), place = first_spatial_axis(order) + axis;
        s->axes[i] = (sliding_axis){1, 0, 1, 1, 1, 1, 1};
        if (axis < 0)
            continue;
        s->axes[i] = describe_axis(w, axis, x->shape.dims[place], result->dims[place]);
        padded.dims[place] = (dim)s->axes[i].padded;
        before[place] = w->pad_before[axis];
        s->cells *= s->axes[i].padded;
        s->positions *= s->axes[i].output;
        s->taps *= s->axes[i].size;
    }
    TRY(shape_check(&padded, err));
    if (shape_equal(&padded, &x->shape))
        out->elements = tensor_share(x);
    else
        TRY(copy_with_border(x, &padded, before, fill, &out->elements, err));
    return list_taps(out, err);
}

void padded_image_release(padded_image *image)
{
    tensor_release(&image->elements);
    tensor_release(&image->tap_offsets);
}
