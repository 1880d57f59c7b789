/* Windows, and pooling. */
#include "dialects/tflite/windows.h"

#include "ops/pool.h"

window read_window(planner *p, int rank, const shape *image, const dim *sizes)
{
    static const char *const STRIDES[] = {"stride_d", "stride_h", "stride_w"};
    static const char *const DILATIONS[] = {"dilation_d_factor", "dilation_h_factor",
                                            "dilation_w_factor"};
    window w = {.rank = rank};
    bool is_same = ATTRIBUTE_CHOICE(p, "padding", "SAME", "VALID") == 0;
    for (int axis = 0; axis < rank && require_known(p, sizes[axis]); axis++) {
        int name = MAX_SPATIAL_RANK - w.rank + axis;
        w.size[axis] = sizes[axis];
        w.stride[axis] = attribute_int(p, STRIDES[name], 0);
        w.dilation[axis] = attribute_int(p, DILATIONS[name], 1);
        if (is_same)
            plan_check(p, window_pad_same(&w, axis, image->dims[axis + 1], true, plan_error(p)));
    }
    p->traits.window = w;
    p->traits.channels = CHANNELS_LAST;
    return w;
}

enum { L2_POOL = POOL_AVERAGE_PADDED + 1 };

static const slot *plan_pool_step(planner *p, pool_kind kind, const slot *x)
{
    pool_params params = {kind, CHANNELS_LAST, p->traits.window};
    return PLAN_STEP(p, &op_pool, &params, x);
}

static void plan_pool_2d(planner *p)
{
    const slot *x = plan_input(p, 0);
    if (!require_rank(p, x, 4, "input") || !require_one_type(p, 1))
        return;
    read_window(p, 2, &x->shape,
                (dim[]){attribute_int(p, "filter_height", 0), attribute_int(p, "filter_width", 0)});
    read_fused_activation(p);
    bool rescales = is_circle(p) &&
                    !quantization_equal(x->quantization, plan_declared_output(p, 0)->quantization);
    if (p->variant == L2_POOL) {
        x = real_input(p, 0);
        x = plan_pool_step(p, POOL_AVERAGE, plan_times(p, x, x));
        finish_real(p, plan_unary(p, UNARY_SQRT, x));
    } else if (!is_quantized(x) || rescales) {
        finish_real(p, plan_pool_step(p, p->variant, real_input(p, 0)));
    } else {
        int64_t low, high;
        stored_bounds(p, output_affine(p), &low, &high);
        x = plan_pool_step(p, p->variant, x);
        bool clamps = low > dtype_min(x->dtype) || high < dtype_max(x->dtype);
        finish(p, 0, clamps ? plan_clamp(p, x, (double)low, (double)high) : x);
    }
}

static const rule RULES[] = {
    {"AVERAGE_POOL_2D", plan_pool_2d, 1, .variant = POOL_AVERAGE},
    {"L2_POOL_2D", plan_pool_2d, 1, .variant = L2_POOL},
    {"MAX_POOL_2D", plan_pool_2d, 1, .variant = POOL_MAXIMUM},
};

const rule_family tflite_pooling = {RULES, COUNT_OF(RULES)};
