#include "ops/padded_image.h"

#include <string.h>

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

static void copy_rows_with_gaps(const sliding *s, const tensor *x, const void *fill, tensor *out)
{
    const sliding_axis *d = &s->axes[DEPTH], *h = &s->axes[HEIGHT], *w = &s->axes[WIDTH];
    size_t size = dtype_size(x->dtype), length = w->input * s->channels, total = tensor_count(out);
    /* A call for each short gap would take longer than filling ahead, within the first cache. */
    size_t ahead = length * size >= 1024 ? 0 : 8192 / size, filled = 0;
    const char *in = x->data;
    char *to = out->data;
    for (size_t slice = 0; length * h->input > 0 && slice < s->images * d->input; slice++) {
        size_t row = (slice / d->input * d->padded + d->before + slice % d->input) * h->padded;
        for (size_t y = h->before; y < h->before + h->input; y++, in += length * size) {
            size_t at = ((row + y) * w->padded + w->before) * s->channels;
            if (filled < at) {
                size_t end = min_size(at + ahead, total);
                fill_elements(to + filled * size, fill, size, end - filled);
                filled = end;
            }
            memcpy(to + at * size, in, length * size);
            filled = max_size(filled, at + length);
        }
    }
    fill_elements(to + filled * size, fill, size, total - filled);
}

sliding sliding_over(const shape *x, const window *w, channel_order order, const shape *result)
{
    size_t channels = (size_t)x->dims[channel_axis(order, x->rank)];
    sliding s = {.images = (size_t)x->dims[0] * (order == CHANNELS_FIRST ? channels : 1),
                 .channels = order == CHANNELS_FIRST ? 1 : channels,
                 .cells = 1,
                 .positions = 1,
                 .taps = 1};
    for (int i = 0; i < SLIDING_AXES; i++) {
        int axis = i - (SLIDING_AXES - w->rank), place = first_spatial_axis(order) + axis;
        s.axes[i] = axis < 0 ? (sliding_axis){1, 0, 1, 1, 1, 1, 1}
                             : describe_axis(w, axis, x->dims[place], result->dims[place]);
        s.cells *= s.axes[i].padded;
        s.positions *= s.axes[i].output;
        s.taps *= s.axes[i].size;
    }
    return s;
}

static shape padded_shape(const sliding *s, const shape *x, const window *w, channel_order order)
{
    shape padded = *x;
    for (int axis = 0; axis < w->rank; axis++)
        padded.dims[first_spatial_axis(order) + axis] =
            (dim)s->axes[SLIDING_AXES - w->rank + axis].padded;
    return padded;
}

nnprobe_status padded_planes_make(const tensor *x, const window *w, const shape *result, float fill,
                                  size_t threads, padded_image *out, nnprobe_error *err)
{
    *out = (padded_image){sliding_over(&x->shape, w, CHANNELS_FIRST, result)};
    const sliding *s = &out->sliding;
    shape padded = padded_shape(s, &x->shape, w, CHANNELS_FIRST);
    TRY(shape_check(&padded, err));
    size_t count = planes_at_once(s, threads);
    if (!shape_equal(&padded, &x->shape)) {
        TRY(tensor_new(DTYPE_FLOAT32, &(shape){2, {(dim)count, (dim)s->cells}}, &out->elements,
                       err));
        fill_elements(out->elements.data, &fill, sizeof fill, count * s->cells);
    }
    out->planes = (padded_planes){s, x->data, out->elements.data, count};
    return list_taps(out, err);
}

nnprobe_status padded_image_make(const tensor *x, const window *w, channel_order order,
                                 const shape *result, const void *fill, padded_image *out,
                                 nnprobe_error *err)
{
    *out = (padded_image){sliding_over(&x->shape, w, order, result)};
    sliding *s = &out->sliding;
    shape padded = padded_shape(s, &x->shape, w, order);
    TRY(shape_check(&padded, err));
    if (shape_equal(&padded, &x->shape)) {
        out->elements = tensor_share(x);
    } else {
        TRY(tensor_new(x->dtype, &(shape){1, {(dim)shape_count(&padded) + 3}}, &out->elements,
                       err));
        copy_rows_with_gaps(s, x, fill, &out->elements);
    }
    return list_taps(out, err);
}

padded_image image_without_padding(const tensor *x, const window *w, const shape *result)
{
    return (padded_image){sliding_over(&x->shape, w, CHANNELS_LAST, result), tensor_share(x)};
}

void padded_image_release(padded_image *image)
{
    tensor_release(&image->elements);
    tensor_release(&image->tap_offsets);
}
