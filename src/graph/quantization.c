#include "graph/quantization.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

nnprobe_status quantization_layout_of(const quantization *q, const shape *s,
                                      quantization_layout *out, nnprobe_error *err)
{
    *out = (quantization_layout){.outer = 1, .channels = 1, .inner = shape_count(s)};
    if (q->count == 1)
        return NNPROBE_OK;
    /* Published models give rank-1 biases the axis of their weights. There is only one choice. */
    int axis = s->rank == 1 ? 0 : q->axis;
    if (axis < 0 || axis >= s->rank)
        return error_invalid(err, "the quantization axis %d does not exist in the shape %s", axis,
                             shape_format(s).text);
    out->outer = (size_t)shape_product(s, 0, axis);
    out->channels = (size_t)s->dims[axis];
    out->inner = (size_t)shape_product(s, axis + 1, s->rank);
    size_t expected = out->channels;
    if (q->block_size > 0) {
        out->block_size = (size_t)q->block_size;
        out->blocks = (size_t)divide_up(s->dims[axis], q->block_size);
        expected = out->outer * out->blocks * out->inner;
    }
    if (q->count != expected)
        return error_invalid(err, "there are %zu scales, but axis %d of the shape %s needs %zu",
                             q->count, axis, shape_format(s).text, expected);
    return NNPROBE_OK;
}

bool quantization_equal(const quantization *a, const quantization *b)
{
    if (!a || !b)
        return a == b;
    if (a->storage != b->storage || a->count != b->count ||
        (a->count > 1 && (a->axis != b->axis || a->block_size != b->block_size)))
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->scales[i] != b->scales[i] || a->zero_points[i] != b->zero_points[i])
            return false;
    return true;
}

const quantization *quantization_copy(arena *a, const quantization *q)
{
    quantization *copy = arena_copy(a, q, 1, sizeof *q);
    if (!copy)
        return NULL;
    copy->scales = arena_copy(a, q->scales, q->count, sizeof *q->scales);
    copy->zero_points = arena_copy(a, q->zero_points, q->count, sizeof *q->zero_points);
    return copy->scales && copy->zero_points ? copy : NULL;
}

void quantization_range(const quantization *q, double *low, double *high)
{
    *low = INFINITY;
    *high = -INFINITY;
    for (size_t i = 0; i < q->count; i++) {
        double zero = (double)q->zero_points[i];
        double first = q->scales[i] * ((double)dtype_min(q->storage) - zero);
        double last = q->scales[i] * ((double)dtype_max(q->storage) - zero);
        *low = fmin(*low, fmin(first, last));
        *high = fmax(*high, fmax(first, last));
    }
}

double quantization_step(const quantization *q)
{
    double sum = 0;
    for (size_t i = 0; i < q->count; i++)
        sum += square(q->scales[i]);
    return q->count ? sqrt(sum / (double)q->count) : 0;
}
