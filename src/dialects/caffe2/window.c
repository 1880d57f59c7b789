/* The geometry of convolution and pooling, which nets spell in several ways. */
#include <stdio.h>

#include "dialects/caffe2/caffe2.h"

typedef struct argument_name {
    char text[32];
} argument_name;

static argument_name spelled(const char *name, const char *suffix)
{
    argument_name joined;
    snprintf(joined.text, sizeof joined.text, "%s%s", name, suffix);
    return joined;
}

/* `suffixes` name the single numbers of a window over two axes. */
static void read_numbers(planner *p, const char *name, const char *const *suffixes, size_t count,
                         int64_t *out)
{
    int_list list = attribute_ints(p, spelled(name, "s").text);
    if (!plan_require(p, list.count == 0 || list.count == count,
                      "%ss has %zu numbers, but needs %zu", name, list.count, count))
        return;
    for (size_t i = 0; i < count; i++) {
        out[i] = list.count ? list.items[i] : out[i];
        if (suffixes)
            out[i] = attribute_int(p, spelled(name, suffixes[i]).text, out[i]);
        out[i] = attribute_int(p, name, out[i]);
        plan_require(p, out[i] >= 0 && out[i] <= INT32_MAX, "%s is out of range", name);
    }
}

void caffe2_per_axis(planner *p, const char *name, int rank, int64_t *out)
{
    static const char *const suffixes[] = {"_h", "_w"};
    read_numbers(p, name, rank == 2 ? suffixes : NULL, (size_t)rank, out);
}

window caffe2_window(planner *p, const slot *x, const dim *size)
{
    static const char *const sides[] = {"_t", "_l", "_b", "_r"};
    window w = {x->shape.rank - 2, {0}, {1, 1, 1}, {1, 1, 1}};
    if (!plan_require(p, w.rank >= 1 && w.rank <= MAX_SPATIAL_RANK,
                      "the input has the shape %s, but needs 3 to 5 axes",
                      shape_format(&x->shape).text))
        return (window){0};
    for (int i = 0; size && i < w.rank; i++) {
        if (!dim_is_known(size[i]))
            plan_defer(p);
        w.size[i] = size[i];
    }
    int64_t pads[2 * MAX_SPATIAL_RANK] = {0};
    caffe2_per_axis(p, "kernel", w.rank, w.size);
    caffe2_per_axis(p, "stride", w.rank, w.stride);
    caffe2_per_axis(p, "dilation", w.rank, w.dilation);
    read_numbers(p, "pad", w.rank == 2 ? sides : NULL, 2 * (size_t)w.rank, pads);
    for (int i = 0; i < w.rank; i++) {
        w.pad_before[i] = pads[i];
        w.pad_after[i] = pads[w.rank + i];
    }
    return plan_ok(p) ? w : (window){0};
}

/* Caffe pads both ends alike and rounds the count of windows up, but with padding it drops a last
 * window that would start in it. */
static void pad_as_caffe(planner *p, window *w, int axis, dim length)
{
    if (!dim_is_known(length))
        plan_defer(p);
    if (!plan_check(p, window_check(w, plan_error(p))))
        return;
    int64_t pad = w->pad_before[axis], stride = w->stride[axis], size = w->size[axis];
    int64_t last = divide_up(max_int(length + 2 * pad - size, 0), stride);
    if (pad > 0 && last * stride >= length + pad)
        last--;
    plan_supports(p, last * stride < length + pad, "the last window lies outside the input");
    w->pad_after[axis] = max_int(pad, last * stride + size - length - pad);
}

void caffe2_apply_legacy_padding(planner *p, const slot *x, window *w)
{
    enum { EXPLICIT, VALID, SAME, CAFFE_POOLING };
    int64_t kind = attribute_int(p, "legacy_pad", EXPLICIT);
    const dim *lengths = x->shape.dims + first_spatial_axis(caffe2_order(p));
    plan_require(p, kind >= EXPLICIT && kind <= CAFFE_POOLING, "legacy_pad is out of range");
    for (int i = 0; i < w->rank; i++) {
        if (kind == VALID)
            w->pad_before[i] = w->pad_after[i] = 0;
        else if (kind == SAME)
            plan_check(p, window_pad_same(w, i, lengths[i], true, plan_error(p)));
        else if (kind == CAFFE_POOLING)
            pad_as_caffe(p, w, i, lengths[i]);
    }
}
