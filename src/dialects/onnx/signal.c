/* Fourier transforms, as products with a table in float64, and their windows. A signal's last axis
 * holds the real part, and then the imaginary one if there is any. */
#include "dialects/indexing.h"
#include "dialects/onnx/onnx.h"

/* The table's size is the square of this. */
enum { MAX_TRANSFORM_LENGTH = 4096 };

static const slot *angles(planner *p, const slot *turns, double period)
{
    return plan_binary_number(p, BINARY_MULTIPLY, plan_cast(p, turns, DTYPE_FLOAT64),
                              2 * M_PI / period);
}

typedef struct transform {
    dim length; /* Of the signal in time. */
    bool is_inverse, is_one_sided;
} transform;

/* A one-sided spectrum stands for its mirror image too, except at its two ends. */
static const slot *mirror_counts(planner *p, const slot *frequencies, dim length)
{
    const slot *twice = plan_binary_number(p, BINARY_MULTIPLY, frequencies, 2);
    const slot *is_inner =
        plan_cast(p, plan_binary_number(p, BINARY_MODULO, twice, (double)length), DTYPE_BOOL);
    return plan_binary_number(p, BINARY_ADD, plan_cast(p, is_inner, DTYPE_FLOAT64), 1);
}

/* As [input cell, input part, output cell, output part]. */
static const slot *transform_table(planner *p, transform t, dim cells_in, dim parts_in,
                                   dim cells_out)
{
    bool gives_reals = t.is_inverse && t.is_one_sided;
    const shape *s = SHAPE(cells_in, parts_in, cells_out, gives_reals ? 1 : 2);
    const slot *inputs = plan_coordinates(p, s, 0);
    const slot *turns = plan_binary_number(
        p, BINARY_MODULO, plan_binary(p, BINARY_MULTIPLY, inputs, plan_coordinates(p, s, 2)),
        (double)t.length);
    /* An imaginary input is a quarter turn ahead, and an imaginary output one behind. */
    const slot *quarters =
        plan_binary(p, BINARY_SUBTRACT, plan_coordinates(p, s, 1), plan_coordinates(p, s, 3));
    const slot *phases =
        plan_binary(p, BINARY_ADD, angles(p, turns, (double)(t.is_inverse ? t.length : -t.length)),
                    angles(p, quarters, 4));
    const slot *table = plan_unary(p, UNARY_COS, phases);
    if (gives_reals)
        table = plan_binary(p, BINARY_MULTIPLY, table, mirror_counts(p, inputs, t.length));
    return t.is_inverse ? plan_binary_number(p, BINARY_DIVIDE, table, (double)t.length) : table;
}

/* Along the second axis from the end. */
static const slot *fourier(planner *p, const slot *x, transform t)
{
    shape result = x->shape;
    int axis = result.rank - 2;
    if (!dim_is_known(t.length) || !dim_is_known(result.dims[axis]) ||
        !dim_is_known(result.dims[axis + 1]))
        plan_defer(p);
    plan_require(p, t.length > 0 && (result.dims[axis + 1] == 1 || result.dims[axis + 1] == 2),
                 "the length must be positive, and the last axis have size 1 or 2");
    if (!plan_supports(p, t.length <= MAX_TRANSFORM_LENGTH, "a length over %d is not supported",
                       MAX_TRANSFORM_LENGTH))
        return x;
    dim bins = t.is_one_sided ? t.length / 2 + 1 : t.length;
    dim cells_in = min_int(result.dims[axis], t.is_inverse ? bins : t.length);
    const slot *table =
        transform_table(p, t, cells_in, result.dims[axis + 1], t.is_inverse ? t.length : bins);
    const slot *rows =
        onnx_as_matrix(p, plan_slice_axis(p, x, axis, (axis_range){0, 1, cells_in}), axis);
    const slot *y = plan_matmul(p, plan_cast(p, rows, DTYPE_FLOAT64), onnx_as_matrix(p, table, 2),
                                false, false);
    memcpy(result.dims + axis, table->shape.dims + 2, 2 * sizeof(dim));
    return plan_reshape(p, plan_cast(p, y, x->dtype), &result);
}

static void dft(planner *p)
{
    const slot *x = plan_input(p, 0);
    int rank = x->shape.rank;
    int_list given_axis = plan_peek_ints(p, plan_input(p, 2));
    int axis = onnx_axis(p, given_axis.count > 0 ? given_axis.items[0] : -2, rank);
    if (!plan_require(p, axis < rank - 1, "the last axis cannot be transformed"))
        return;
    transform t = {x->shape.dims[axis], attribute_int(p, "inverse", 0),
                   attribute_int(p, "onesided", 0)};
    if (plan_input(p, 1))
        t.length = onnx_peek_dim(p, plan_input(p, 1));
    else if (t.is_inverse && t.is_one_sided)
        t.length = dim_multiply(dim_subtract(t.length, 1), 2);
    x = plan_move_axis(p, x, axis, rank - 2);
    plan_output(p, 0, plan_move_axis(p, fourier(p, x, t), rank - 2, axis));
}

static void stft(planner *p)
{
    const slot *x = plan_input(p, 0), *taper = plan_input(p, 2);
    dim hop = onnx_peek_dim(p, plan_input(p, 1)), total = x->shape.dims[1];
    dim length = plan_input(p, 3) ? onnx_peek_dim(p, plan_input(p, 3))
                 : taper          ? taper->shape.dims[0]
                                  : total;
    if (!dim_is_known(hop) || !dim_is_known(length))
        plan_defer(p);
    if (!onnx_require_rank(p, x, "the signal", 3, 3) ||
        !plan_require(p, hop > 0 && length > 0 && (!dim_is_known(total) || length <= total),
                      "the frames do not fit the signal"))
        return;
    const shape *frames =
        SHAPE(dim_is_known(total) ? (total - length) / hop + 1 : DIM_UNKNOWN, length);
    const slot *starts =
        plan_binary_number(p, BINARY_MULTIPLY, plan_coordinates(p, frames, 0), (double)hop);
    x = plan_gather(p, x, plan_binary(p, BINARY_ADD, starts, plan_coordinates(p, frames, 1)), 1);
    if (taper)
        x = plan_binary(p, BINARY_MULTIPLY, x, plan_along_axis(p, taper, 2, 4));
    plan_output(p, 0, fourier(p, x, (transform){length, false, attribute_int(p, "onesided", 1)}));
}

enum { HANN, HAMMING, BLACKMAN };

static void cosine_window(planner *p)
{
    static const double terms[][3] = {[HANN] = {0.5, -0.5, 0},
                                      [HAMMING] = {25.0 / 46, -21.0 / 46, 0},
                                      [BLACKMAN] = {0.42, -0.5, 0.08}};
    dim size = onnx_peek_dim(p, plan_input(p, 0));
    double period = (double)size - !attribute_int(p, "periodic", 1);
    const slot *y = plan_scalar(p, DTYPE_FLOAT64, terms[p->variant][0]);
    for (int i = 1; i < 3; i++) {
        const slot *wave = plan_unary(p, UNARY_COS, angles(p, plan_iota(p, size), period / i));
        y = plan_binary(p, BINARY_ADD, y,
                        plan_binary_number(p, BINARY_MULTIPLY, wave, terms[p->variant][i]));
    }
    plan_output(p, 0, plan_cast(p, y, onnx_type_attribute(p, "output_datatype", DTYPE_FLOAT32)));
}

/* clang-format off */
RULE_TABLE(onnx_signal_rules, "",
    {"BlackmanWindow", cosine_window, 1, .variant = BLACKMAN},
    {"DFT", dft, 1},
    {"HammingWindow", cosine_window, 1, .variant = HAMMING},
    {"HannWindow", cosine_window, 1, .variant = HANN},
    {"STFT", stft, 2});
