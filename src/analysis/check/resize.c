#include "analysis/check/checker.h"

static void check_flags(checker *c, const node *n)
{
    if (node_integer(n, "align_corners", 0) && node_integer(n, "half_pixel_centers", 0))
        found(c, CHECK_RESIZE_CONFLICT, (site){n, NO_VALUE},
              "align_corners and half_pixel_centers are both set");
}

static bool has_elements(const checker *c, value_id id)
{
    shape s = id == NO_VALUE ? (shape){RANK_UNKNOWN} : survey_value(c->survey, id).shape;
    return shape_is_known(&s) && shape_product(&s, 0, s.rank) > 0;
}

static void check_scales_or_sizes(checker *c, const node *n)
{
    enum { SCALES = 2, SIZES };
    if (has_elements(c, node_input(n, SCALES)) && has_elements(c, node_input(n, SIZES)))
        found(c, CHECK_RESIZE_CONFLICT, (site){n, NO_VALUE},
              "it has both scales (\"%s\") and sizes (\"%s\")", name_of(c, node_input(n, SCALES)),
              name_of(c, node_input(n, SIZES)));
}

/* From the attribute of TOSA 0.80, or the constant input of 1.x. */
static bool read_setting(const checker *c, const node *n, const char *name, size_t input,
                         size_t count, int64_t *out)
{
    const attribute *a = node_attribute(n, name);
    if (a && a->kind == ATTRIBUTE_INTS && a->count == count) {
        memcpy(out, a->ints, count * sizeof *out);
        return true;
    }
    tensor t;
    if (!checker_load(c, node_input(n, input), &t))
        return false;
    bool fits = dtype_is_integer(t.dtype) && tensor_count(&t) == count;
    for (size_t i = 0; fits && i < count; i++)
        out[i] = tensor_integer_at(&t, i);
    tensor_release(&t);
    return fits;
}

typedef struct resize_axis {
    const char *name;
    int64_t numerator, denominator, offset, border;
    dim input, output;
} resize_axis;

static bool is_within(checker *c, const node *n, const resize_axis *axis, const char *what,
                      int64_t number, int64_t least, int64_t most)
{
    bool is_inside = number >= least && number <= most;
    if (!is_inside)
        found(c, CHECK_RESIZE_LIMIT, (site){n, node_first_output(n)},
              "the %s of the %s is %lld, but must be from %lld to %lld", what, axis->name,
              (long long)number, (long long)least, (long long)most);
    return is_inside;
}

static void check_axis(checker *c, const node *n, const resize_axis *a)
{
    enum { MOST_NUMERATOR = 2048, MOST_GROWTH = 256, MOST_SHRINKING = 16, MOST_SIZE = 16383 };
    if (!is_within(c, n, a, "scale's numerator", a->numerator, 1, MOST_NUMERATOR))
        return;
    int64_t reach = MOST_SHRINKING * a->numerator;
    if (!is_within(c, n, a, "scale's denominator", a->denominator,
                   a->numerator / (MOST_GROWTH + 1) + 1, reach - 1) ||
        !is_within(c, n, a, "offset", a->offset, -a->numerator, reach - 1) ||
        !is_within(c, n, a, "border", a->border, -reach, a->numerator - 1) ||
        !dim_is_known(a->input) || !dim_is_known(a->output) ||
        !is_within(c, n, a, "input size", a->input, 1, MOST_SIZE) ||
        !is_within(c, n, a, "output size", a->output, 1, MOST_SIZE))
        return;
    int64_t span = (a->input - 1) * a->numerator - a->offset + a->border;
    if (span != (a->output - 1) * a->denominator)
        found(c, CHECK_RESIZE_LIMIT, (site){n, node_first_output(n)},
              "the output %s is %lld, but scale, offset and border give %g", a->name,
              (long long)a->output, (double)span / (double)a->denominator + 1);
}

static dim image_size(const checker *c, value_id id, int axis)
{
    shape s = id == NO_VALUE ? (shape){0} : survey_value(c->survey, id).shape;
    return s.rank == 4 ? s.dims[axis + 1] : DIM_UNKNOWN;
}

static void check_fractions(checker *c, const node *n)
{
    int64_t scale[4], offset[2], border[2];
    if (!read_setting(c, n, "scale", 1, 4, scale) || !read_setting(c, n, "offset", 2, 2, offset) ||
        !read_setting(c, n, "border", 3, 2, border))
        return;
    for (int i = 0; i < 2; i++)
        check_axis(c, n,
                   &(resize_axis){i ? "width" : "height", scale[2 * i], scale[2 * i + 1], offset[i],
                                  border[i], image_size(c, node_input(n, 0), i),
                                  image_size(c, node_first_output(n), i)});
}

void check_resize(checker *c, const node *n)
{
    unsigned habits = convention_of(c->conventions, n)->habits;
    if (habits & OP_ONE_RESIZE_FLAG)
        check_flags(c, n);
    if (habits & OP_SCALES_OR_SIZES)
        check_scales_or_sizes(c, n);
    if (habits & OP_FRACTIONAL_RESIZE)
        check_fractions(c, n);
}
