/* Convolution, pooling and folding on drawn geometries, against their definitions. The values are
 * small integers, so float results are exact too. */
#include "checks.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "kernels/cpu.h"
#include "ops/conv.h"
#include "ops/direct.h"
#include "ops/fold.h"
#include "ops/pool.h"

enum { CASES = 150, MOST_OUTPUTS = 160, INPUT_ZERO = 3 };

typedef struct geometry {
    conv_params conv;
    int64_t zeros[MOST_OUTPUTS];
    tensor x, weights, bias; /* int8; x has its channels last. */
} geometry;

static int64_t draw(uint64_t *seed, int64_t least, int64_t most)
{
    return least + (int64_t)(random_next(seed) % (uint64_t)(most - least + 1));
}

static tensor random_bytes(uint64_t *seed, const shape *s)
{
    tensor t;
    assert_ok(tensor_new(DTYPE_INT8, s, &t, &err));
    for (size_t i = 0; i < tensor_count(&t); i++)
        ((int8_t *)t.data)[i] = (int8_t)draw(seed, -128, 127);
    return t;
}

static void draw_geometry(uint64_t seed, geometry *g)
{
    window w = {.rank = (int)draw(&seed, 0, 3)};
    bool is_depthwise = draw(&seed, 0, 3) == 0, is_pointwise = draw(&seed, 0, 4) == 0;
    int64_t groups = draw(&seed, 1, is_depthwise ? 44 : 3);
    int64_t inputs = is_depthwise ? 1 : draw(&seed, 1, 5),
            outputs = groups * (is_depthwise ? 1 : draw(&seed, 1, 20));
    shape x = {w.rank + 2, {draw(&seed, 1, 2)}}, filters = {w.rank + 2, {outputs}};
    for (int i = 0; i < w.rank; i++) {
        int64_t most = is_pointwise ? 1 : 3;
        filters.dims[i + 1] = w.size[i] = draw(&seed, 1, most);
        w.stride[i] = draw(&seed, 1, most);
        w.dilation[i] = draw(&seed, 1, 2);
        w.pad_before[i] = draw(&seed, 0, w.size[i] - 1);
        w.pad_after[i] = draw(&seed, 0, w.size[i] - 1);
        x.dims[i + 1] = window_extent(&w, i) + draw(&seed, 0,
                                                    w.rank == 1   ? 500
                                                    : w.rank == 2 ? 20
                                                                  : 3);
    }
    x.dims[w.rank + 1] = groups * inputs;
    filters.dims[w.rank + 1] = inputs;
    g->conv = (conv_params){draw(&seed, 0, 1) ? CHANNELS_FIRST : CHANNELS_LAST, w, groups,
                            permutation_identity(x.rank), g->zeros};
    for (int64_t i = 0; i < outputs; i++)
        g->zeros[i] = draw(&seed, -128, 127);
    g->x = random_bytes(&seed, &x);
    g->weights = random_bytes(&seed, &filters);
    g->bias = random_bytes(&seed, &(shape){1, {outputs}});
}

static void release_geometry(geometry *g)
{
    tensor_release(&g->x);
    tensor_release(&g->weights);
    tensor_release(&g->bias);
}

/* The cell of `in` that a tap of a result's cell reads, or -1 in the padding. */
static int64_t cell_at(const window *w, const shape *in, const shape *result, int64_t cell,
                       int64_t tap)
{
    int64_t found = 0, stride = 1;
    for (int i = w->rank - 1; i >= 0; i--) {
        int64_t at = cell % result->dims[i + 1] * w->stride[i] + tap % w->size[i] * w->dilation[i] -
                     w->pad_before[i];
        if (at < 0 || at >= in->dims[i + 1])
            return -1;
        found += at * stride;
        stride *= in->dims[i + 1];
        cell /= result->dims[i + 1];
        tap /= w->size[i];
    }
    return cell * stride + found;
}

static dim tap_count(const geometry *g)
{
    return shape_product(&g->weights.shape, 1, g->x.shape.rank - 1);
}

static void change(tensor *t, dtype type, int from, int to)
{
    tensor next;
    permutation order = permutation_move(t->shape.rank, from, to);
    assert_ok(tensor_transpose(t, &order, &next, &err));
    tensor_release(t);
    assert_ok(tensor_cast(&next, type, t, &err));
    tensor_release(&next);
}

/* Runs into a poisoned result. Takes and gives channels last, and gives float64. */
static tensor apply(const core_op *op, op_call call, channel_order order, dtype type,
                    const tensor *given)
{
    tensor inputs[4] = {0}, out = {0}, packed = {0};
    int last = given[0].shape.rank - 1, axis = channel_axis(order, last + 1);
    for (size_t i = 0; i < call.input_count; i++) {
        inputs[i] = tensor_share(&given[i]);
        change(&inputs[i], type, i ? 0 : last, i ? 0 : axis);
    }
    call.inputs = inputs, call.outputs = &out, call.output_count = 1, call.packed = &packed;
    assert_ok(op_infer(op, &call, &err));
    if (op->pack)
        assert_ok(op->pack(&call, &packed, &err));
    shape result = out.shape;
    assert_ok(tensor_new(out.dtype, &result, &out, &err));
    memset(out.data, 0xFF, tensor_bytes(&out));
    assert_ok(op->run(&call, &err));
    tensors_release(inputs, 4);
    tensor_release(&packed);
    change(&out, DTYPE_FLOAT64, axis, last);
    return out;
}

static void check_conv(geometry *g, dtype type, thread_pool *pool)
{
    bool has_zeros = type == DTYPE_INT8;
    int last = g->x.shape.rank - 1;
    int64_t outputs = g->bias.shape.dims[0], inputs = g->weights.shape.dims[last],
            taps = tap_count(g);
    g->conv.weight_zero_point_count = has_zeros ? (size_t)outputs : 0;
    tensor given[] = {g->x, g->weights, g->bias, {DTYPE_INT8, {0}, &(int8_t){INPUT_ZERO}}};
    tensor out = apply(type == DTYPE_FLOAT32 ? &op_conv : &op_integer_conv,
                       (op_call){&g->conv, .input_count = 3 + has_zeros, .pool = pool},
                       g->conv.channels, type, given);
    const int8_t *x = g->x.data, *weights = g->weights.data, *bias = g->bias.data;
    for (int64_t i = 0, count = (int64_t)tensor_count(&out); i < count; i++) {
        int64_t o = i % outputs, group = o / (outputs / g->conv.groups), sum = (int64_t)bias[o];
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t cell = cell_at(&g->conv.window, &g->x.shape, &out.shape, i / outputs, tap);
            for (int64_t c = 0; cell >= 0 && c < inputs; c++)
                sum += (x[(cell * g->conv.groups + group) * inputs + c] - has_zeros * INPUT_ZERO) *
                       (weights[(o * taps + tap) * inputs + c] - has_zeros * g->zeros[o]);
        }
        assert_true(((const double *)out.data)[i] == (double)sum);
    }
    tensor_release(&out);
}

static void check_pool(const geometry *g, pool_kind kind, dtype type)
{
    pool_params params = {kind, g->conv.channels, g->conv.window};
    tensor out =
        apply(&op_pool, (op_call){&params, .input_count = 1}, params.channels, type, &g->x);
    int64_t channels = out.shape.dims[out.shape.rank - 1], taps = tap_count(g);
    for (int64_t i = 0, count = (int64_t)tensor_count(&out); i < count; i++) {
        double sum = 0, peak = -INFINITY, cells = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t cell = cell_at(&params.window, &g->x.shape, &out.shape, i / channels, tap);
            double x = cell < 0 ? 0 : ((const int8_t *)g->x.data)[cell * channels + i % channels];
            sum += x;
            peak = cell < 0 ? peak : fmax(peak, x);
            cells += cell >= 0 || kind == POOL_AVERAGE_PADDED;
        }
        double expected = kind == POOL_MAXIMUM ? peak : sum / cells;
        assert_true(((const double *)out.data)[i] ==
                    (type == DTYPE_INT8 ? round(expected) : expected));
    }
    tensor_release(&out);
}

static void check_fold(const geometry *g, uint64_t seed)
{
    fold_params params = {g->conv.channels, g->conv.window};
    int64_t channels = g->conv.groups, taps = tap_count(g);
    shape s;
    assert_ok(window_output_shape(&params.window, CHANNELS_LAST, false, &g->x.shape, &s, &err));
    s.dims[s.rank - 1] = channels * taps;
    memcpy(params.sizes, g->x.shape.dims + 1, sizeof params.sizes);
    tensor x = random_bytes(&seed, &s);
    tensor out =
        apply(&op_fold, (op_call){&params, .input_count = 1}, params.channels, DTYPE_FLOAT32, &x);
    double *rest = out.data;
    for (int64_t i = 0, count = (int64_t)tensor_count(&x); i < count; i++) {
        int64_t cell = cell_at(&params.window, &out.shape, &s, i / taps / channels, i % taps);
        if (cell >= 0)
            rest[cell * channels + i / taps % channels] -= ((const int8_t *)x.data)[i];
    }
    for (size_t i = 0, count = tensor_count(&out); i < count; i++)
        assert_true(rest[i] == 0);
    tensor_release(&x);
    tensor_release(&out);
}

TEST(windows_match_their_definitions)
{
    thread_pool *pool;
    assert_ok(thread_pool_create(3, &pool, &err));
    for (uint64_t seed = 0; seed < CASES; seed++) {
        cpu_allow_simd(seed % 3);
        geometry g;
        draw_geometry(seed, &g);
        check_conv(&g, DTYPE_FLOAT32, seed % 2 ? pool : NULL);
        check_conv(&g, DTYPE_INT8, seed % 2 ? NULL : pool);
        check_conv(&g, DTYPE_INT16, pool);
        for (pool_kind kind = POOL_MAXIMUM; kind <= POOL_AVERAGE_PADDED; kind++) {
            check_pool(&g, kind, DTYPE_INT8);
            check_pool(&g, kind, DTYPE_FLOAT64);
        }
        check_fold(&g, seed);
        release_geometry(&g);
    }
    thread_pool_destroy(pool);
}

/* Filters of 3x3, as Winograd's method takes them, over `sides[0]` by `sides[1]` results. */
static geometry large_layer(uint64_t seed, const dim sides[2], dim inputs, dim outputs)
{
    geometry g = {.conv = {seed % 2 ? CHANNELS_FIRST : CHANNELS_LAST,
                           {2, {3, 3}, {1, 1}, {1, 1}, {1, 0}, {1, 1}},
                           1,
                           permutation_identity(4)}};
    for (dim i = 0; i < outputs; i++)
        g.zeros[i] = draw(&seed, -128, 127);
    g.x = random_bytes(&seed, &(shape){4, {2, sides[0], sides[1] + 1, inputs}});
    g.weights = random_bytes(&seed, &(shape){4, {outputs, 3, 3, inputs}});
    g.bias = random_bytes(&seed, &(shape){1, {outputs}});
    return g;
}

TEST(layers_of_several_blocks_match_their_definitions)
{
    const dim cases[][4] = {{6, 6, 32, 16},  {7, 7, 64, 144}, {17, 14, 32, 32},
                            {6, 9, 48, 135}, {9, 30, 32, 16}, {7, 6, 32, 160},
                            {6, 67, 34, 17}, {6, 6, 33, 16},  {6, 7, 138, 150}};
    thread_pool *pool;
    assert_ok(thread_pool_create(3, &pool, &err));
    for (uint64_t seed = 0; seed < 2 * COUNT_OF(cases); seed++) {
        cpu_allow_simd(seed % 3);
        const dim *sizes = cases[seed / 2];
        geometry g = large_layer(seed, sizes, sizes[2], sizes[3]);
        g.conv.weight_zero_points = g.zeros;
        /* Then some patches lie in the padding alone. */
        if (sizes[2] == 34)
            g.conv.window.pad_before[0] = g.conv.window.pad_after[1] = 7;
        check_conv(&g, DTYPE_INT8, seed % 4 ? pool : NULL);
        check_conv(&g, DTYPE_FLOAT32, pool);
        release_geometry(&g);
    }
    thread_pool_destroy(pool);
}

TEST(planes_that_threads_pad_in_turn_match_their_definitions)
{
    uint64_t seed = 1;
    geometry g = {.conv = {CHANNELS_FIRST,
                           {2, {3, 2}, {2, 1}, {1, 1}, {1, 0}, {1, 1}},
                           37,
                           permutation_identity(4)}};
    g.x = random_bytes(&seed, &(shape){4, {2, 41, 45, 37}});
    g.weights = random_bytes(&seed, &(shape){4, {37, 3, 2, 1}});
    g.bias = random_bytes(&seed, &(shape){1, {37}});
    thread_pool *pool;
    assert_ok(thread_pool_create(3, &pool, &err));
    check_conv(&g, DTYPE_FLOAT32, pool);
    thread_pool_destroy(pool);
    release_geometry(&g);
}

/* The weights lie at an odd address, as in an ONNX file. */
static void check_dense(dim rows, dim inputs, dim outputs, bool outputs_first)
{
    uint64_t seed = 1;
    shape stored = outputs_first ? (shape){2, {outputs, inputs}} : (shape){2, {inputs, outputs}};
    tensor x = random_bytes(&seed, &(shape){2, {rows, inputs}}), w = random_bytes(&seed, &stored),
           out;
    change(&x, DTYPE_FLOAT32, 0, 0);
    change(&w, DTYPE_FLOAT32, 0, 0);
    char *file = malloc(tensor_bytes(&w) + 1);
    assert_non_null(file);
    memcpy(file + 1, w.data, tensor_bytes(&w));
    conv_params params = {CHANNELS_LAST, .groups = 1,
                          .weight_order = permutation_move(2, !outputs_first, 0)};
    tensor given[] = {x, {DTYPE_FLOAT32, stored, file + 1}};
    assert_ok(op_apply(&op_conv, &(op_call){&params, given, 2, &out, 1}, &err));
    for (dim i = 0; i < rows * outputs; i++) {
        float sum = 0;
        for (dim k = 0, o = i % outputs; k < inputs; k++)
            sum += ((float *)x.data)[i / outputs * inputs + k] *
                   ((float *)w.data)[outputs_first ? o * inputs + k : k * outputs + o];
        assert_true(((float *)out.data)[i] == sum);
    }
    free(file);
    tensors_release((tensor[]){x, w, out}, 3);
}

TEST(dense_layers_take_unaligned_weights_in_either_order)
{
    for (unsigned choices = 0; choices < 24; choices++) {
        cpu_allow_simd(choices & 1);
        check_dense(1 + choices / 8, choices & 2 ? 77 : 1, choices & 2 ? 1043 : 1, choices & 4);
    }
}

/* With 2,048 channels, four times such a sum no longer fits in int32. */
TEST(the_largest_integer_sums_are_exact)
{
    cpu_allow_simd(true);
    for (dim inputs = 512; inputs <= 2048; inputs *= 4) {
        geometry g = large_layer(0, (dim[]){6, 6}, inputs, 16);
        g.conv.weight_zero_points = g.zeros;
        for (size_t i = 0; i < 16; i++)
            g.zeros[i] = 127;
        memset(g.x.data, -128, tensor_bytes(&g.x));
        memset(g.weights.data, -128, tensor_bytes(&g.weights));
        check_conv(&g, DTYPE_INT8, NULL);
        release_geometry(&g);
    }
}

TEST(shapes_are_inferred_with_symbols)
{
    dim batch = dim_symbol(0), height = dim_symbol(1);
    conv_params params = {
        CHANNELS_LAST, {2, {3, 3}, {1, 2}, {1, 1}, {1, 1}, {1, 1}}, 1, permutation_identity(4)};
    tensor inputs[] = {{DTYPE_FLOAT32, {4, {batch, height, 9, 2}}},
                       {DTYPE_FLOAT32, {4, {4, 3, 3, 2}}}},
           out = {0};
    op_call call = {&params, inputs, 2, &out, 1};
    assert_ok(op_infer(&op_conv, &call, &err));
    assert_true(shape_equal(&out.shape, &(shape){4, {batch, height, 5, 4}}));
    assert_int_equal(op_conv.cost(&call), dim_multiply(dim_multiply(batch, height), 5 * 4 * 18));

    inputs[0].shape.dims[3] = 3;
    assert_refused(op_infer(&op_conv, &call, &err), "the input has 3 channels");
    params.window.stride[0] = 0;
    assert_refused(op_infer(&op_conv, &call, &err), "stride is 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_match_their_definitions),
        cmocka_unit_test(layers_of_several_blocks_match_their_definitions),
        cmocka_unit_test(planes_that_threads_pad_in_turn_match_their_definitions),
        cmocka_unit_test(dense_layers_take_unaligned_weights_in_either_order),
        cmocka_unit_test(the_largest_integer_sums_are_exact),
        cmocka_unit_test(shapes_are_inferred_with_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
