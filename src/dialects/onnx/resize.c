#include "ops/resize.h"
#include "dialects/onnx/onnx.h"

/* The axes that the scales, sizes and region speak of. */
typedef struct resized_axes {
    size_t count;
    int axes[MAX_RANK];
} resized_axes;

static resized_axes read_axes(planner *p, int rank)
{
    int_list listed = attribute_ints(p, "axes");
    bool chosen[MAX_RANK];
    plan_axis_set(p, listed, rank, chosen);
    resized_axes out = {plan_ok(p) && listed.count > 0 ? listed.count : (size_t)rank};
    for (size_t i = 0; i < out.count && plan_ok(p); i++)
        out.axes[i] = listed.count > 0 ? plan_axis(p, listed.items[i], rank) : (int)i;
    return out;
}

static resize_params read_method(planner *p)
{
    static const resize_filter filters[] = {RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC,
                                            RESIZE_LINEAR};
    static const resize_grid grids[] = {
        GRID_HALF_PIXEL,    GRID_HALF_PIXEL_SYMMETRIC, GRID_HALF_PIXEL_PYTORCH,
        GRID_ALIGN_CORNERS, GRID_ASYMMETRIC,           GRID_CELL_CENTERS,
        GRID_CROP};
    static const nearest_rule rules[] = {NEAREST_TIES_DOWN, NEAREST_TIES_UP, NEAREST_FLOOR,
                                         NEAREST_CEIL};
    resize_params params = {
        .shape = plan_input(p, 0)->shape,
        .filter = filters[ATTRIBUTE_CHOICE(p, "mode", "nearest", "linear", "cubic", "bilinear")],
        .grid =
            grids[ATTRIBUTE_CHOICE(p, "coordinate_transformation_mode", "half_pixel",
                                   "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")],
        .nearest = rules[ATTRIBUTE_CHOICE(p, "nearest_mode", "round_prefer_floor",
                                          "round_prefer_ceil", "floor", "ceil")],
        .cubic_coefficient = attribute_float(p, "cubic_coeff_a", -0.75),
        .excludes_outside = attribute_int(p, "exclude_outside", 0) != 0,
        .antialiases = attribute_int(p, "antialias", 0) != 0,
        .outside_value = attribute_float(p, "extrapolation_value", 0)};
    for (int i = 0; i < MAX_RANK; i++)
        params.crop_end[i] = 1;
    return params;
}

/* NULL in an abstract run that cannot tell. */
static const double *peek_reals(planner *p, const slot *s, size_t count, const char *what)
{
    const tensor *t = plan_can_peek(p, s) ? plan_peek(p, s, DTYPE_FLOAT64) : NULL;
    return t && plan_require(p, tensor_count(t) == count, "there are %zu %s, but %zu are needed",
                             tensor_count(t), what, count)
               ? t->data
               : NULL;
}

static dim scaled_length(planner *p, dim length, double scale)
{
    if (!plan_require(p, scale > 0 && scale < 1e6, "the scale %g is out of range", scale))
        return 0;
    /* In float32, as the scale was meant: 10 * 0.7f is 7 there, and a little less in float64. */
    if (dim_is_known(length) && scale != floor(scale))
        return (dim)floorf((float)length * (float)scale);
    return scale == floor(scale) ? dim_multiply(length, (dim)scale) : DIM_UNKNOWN;
}

static void apply_scales(planner *p, const slot *given, const resized_axes *r,
                         resize_params *params)
{
    const double *scales = peek_reals(p, given, r->count, "scales");
    for (size_t i = 0; i < r->count; i++) {
        dim *length = &params->shape.dims[r->axes[i]];
        *length = scales ? scaled_length(p, *length, scales[i]) : DIM_UNKNOWN;
        params->scales[r->axes[i]] = scales ? scales[i] : 0;
    }
}

static void apply_sizes(planner *p, int_list sizes, const resized_axes *r, resize_params *params)
{
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    int policy =
        ATTRIBUTE_CHOICE(p, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
    if (!plan_require(p, sizes.count == r->count, "there are %zu sizes, but %zu are needed",
                      sizes.count, r->count))
        return;
    double scale = NAN;
    bool is_known = true;
    for (size_t i = 0; i < r->count; i++) {
        dim length = params->shape.dims[r->axes[i]];
        is_known = is_known && dim_is_known(length) && dim_is_known(sizes.items[i]);
        scale =
            (policy == NOT_LARGER ? fmin : fmax)(scale, (double)sizes.items[i] / (double)length);
    }
    for (size_t i = 0; i < r->count; i++) {
        dim *length = &params->shape.dims[r->axes[i]];
        if (policy == STRETCH || !is_known) {
            *length = policy == STRETCH ? sizes.items[i] : DIM_UNKNOWN;
        } else if (plan_require(p, scale > 0 && scale < 1e6, "the sizes are out of range")) {
            *length = (dim)round((double)*length * scale);
            params->scales[r->axes[i]] = scale;
        }
    }
}

static const slot *unless_empty(const slot *s)
{
    return s && shape_product(&s->shape, 0, s->shape.rank) != 0 ? s : NULL;
}

/* Upsample, and Resize of opset 10. */
static void resize_by_scales(planner *p)
{
    const slot *x = plan_input(p, 0), *scales = plan_input(p, 1);
    const attribute *listed = attribute_of_kind(p, "scales", ATTRIBUTE_FLOATS);
    if (listed)
        scales = plan_literal(p, DTYPE_FLOAT64, SHAPE((dim)listed->count), listed->floats);
    if (!plan_supports(p, scales, "the form without a list of scales is not supported"))
        return;
    resize_params params = read_method(p);
    resized_axes r = read_axes(p, x->shape.rank);
    apply_scales(p, scales, &r, &params);
    bool grows = false, shrinks = false;
    for (int i = 0; i < x->shape.rank; i++) {
        grows |= params.scales[i] > 1;
        shrinks |= params.scales[i] < 1;
    }
    plan_supports(p, !grows || !shrinks || params.filter != RESIZE_NEAREST,
                  "growing and shrinking at once is not supported before opset 11");
    params.grid = GRID_ASYMMETRIC;
    params.nearest = shrinks ? NEAREST_CEIL : NEAREST_FLOOR;
    plan_output(p, 0, PLAN_STEP(p, &op_resize, &params, x));
}

static void resize(planner *p)
{
    if (onnx_opset(p) < 11) {
        resize_by_scales(p);
        return;
    }
    const slot *x = plan_input(p, 0), *region = unless_empty(plan_input(p, 1));
    const slot *scales = unless_empty(plan_input(p, 2)), *sizes = unless_empty(plan_input(p, 3));
    resize_params params = read_method(p);
    resized_axes r = read_axes(p, x->shape.rank);
    plan_require(p, scales || sizes, "there are neither scales nor sizes");
    if (sizes)
        apply_sizes(p, plan_peek_dims(p, sizes), &r, &params);
    else
        apply_scales(p, scales, &r, &params);
    const double *bounds =
        params.grid == GRID_CROP ? peek_reals(p, region, 2 * r.count, "bounds in roi") : NULL;
    for (size_t i = 0; bounds && i < r.count; i++) {
        params.crop_start[r.axes[i]] = bounds[i];
        params.crop_end[r.axes[i]] = bounds[r.count + i];
    }
    plan_output(p, 0, PLAN_STEP(p, &op_resize, &params, x));
}

/* clang-format off */
RULE_TABLE(onnx_resize_rules, "",
    {"Resize", resize, 1},
    {"Upsample", resize_by_scales, 1});
