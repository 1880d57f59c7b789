/* What Winograd's method must keep of a float convolution. test_windows.c has its geometry. */
#include "checks.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "kernels/cpu.h"
#include "ops/conv.h"

enum { ROWS = 13, COLUMNS = 10, INPUTS = 150, OUTPUTS = 40, TAPS = 9 };

typedef struct layer {
    float x[ROWS][COLUMNS][INPUTS], weights[OUTPUTS][TAPS][INPUTS];
} layer;

static layer given;

/* Inputs as after a ReLU, and weights around 0. */
static void draw_layer(void)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS * INPUTS; i++)
        given.x[i / INPUTS / COLUMNS][i / INPUTS % COLUMNS][i % INPUTS] =
            fmaxf((float)(random_next(&seed) % 100003) / 7001 - 7, 0);
    for (size_t i = 0; i < (size_t)OUTPUTS * TAPS * INPUTS; i++)
        given.weights[i / INPUTS / TAPS][i / INPUTS % TAPS][i % INPUTS] =
            ((float)(random_next(&seed) % 100002) + 0.5F) / 50001 - 1;
}

/* Winograd's method takes a stride of 1 alone. */
static tensor convolved(int64_t stride, thread_pool *pool)
{
    conv_params p = {CHANNELS_LAST,
                     {2, {3, 3}, {stride, stride}, {1, 1}, {1, 1}, {1, 1}},
                     1,
                     permutation_identity(4)};
    tensor operands[] = {{DTYPE_FLOAT32, {4, {1, ROWS, COLUMNS, INPUTS}}, given.x},
                         {DTYPE_FLOAT32, {4, {OUTPUTS, 3, 3, INPUTS}}, given.weights}},
           out;
    assert_ok(op_apply(&op_conv, &(op_call){&p, operands, 2, &out, 1, .pool = pool}, &err));
    return out;
}

static double defined_at(const tensor *out, int64_t stride, size_t i)
{
    int64_t cell = (int64_t)(i / OUTPUTS), width = out->shape.dims[2];
    double sum = 0;
    for (int tap = 0; tap < TAPS; tap++) {
        int64_t y = cell / width * stride + tap / 3 - 1, x = cell % width * stride + tap % 3 - 1;
        for (int c = 0; c < INPUTS && y >= 0 && y < ROWS && x >= 0 && x < COLUMNS; c++)
            sum += (double)given.x[y][x][c] * given.weights[i % OUTPUTS][tap][c];
    }
    return sum;
}

static double relative_error(int64_t stride)
{
    tensor out = convolved(stride, NULL);
    double signal = 0, error = 0;
    for (size_t i = 0; i < tensor_count(&out); i++) {
        double exact = defined_at(&out, stride, i);
        signal += exact * exact;
        error += pow(((const float *)out.data)[i] - exact, 2);
    }
    tensor_release(&out);
    return sqrt(error / signal);
}

TEST(it_is_as_accurate_as_a_plain_sum)
{
    draw_layer();
    for (int simd = 0; simd < 2; simd++) {
        cpu_allow_simd(simd);
        double by_winograd = relative_error(1), plain = relative_error(2);
        print_message("%.3g against %.3g\n", by_winograd, plain);
        assert_true(by_winograd < 1.5 * plain && plain < 5e-7);
    }
}

/* A stride of 2 gives every other result of a stride of 1, by a plain sum. */
static bool has_a_plain_sum_s_bits(void)
{
    tensor all = convolved(1, NULL), plain = convolved(2, NULL);
    const float(*results)[COLUMNS][OUTPUTS] = all.data;
    size_t columns = (size_t)plain.shape.dims[2];
    bool is_same = true;
    for (size_t i = 0; i < tensor_count(&plain); i++)
        is_same &= ((float *)plain.data)[i] ==
                   results[i / OUTPUTS / columns * 2][i / OUTPUTS % columns * 2][i % OUTPUTS];
    tensors_release((tensor[]){all, plain}, 2);
    return is_same;
}

TEST(it_is_taken_only_if_no_tap_is_left_out)
{
    draw_layer();
    assert_false(has_a_plain_sum_s_bits());
    for (size_t tap = 0; tap < TAPS; tap++)
        given.weights[3][tap][5] = 0;
    assert_false(has_a_plain_sum_s_bits());
    for (size_t tap = 0; tap < TAPS; tap++) {
        draw_layer();
        given.weights[OUTPUTS - 1][tap][INPUTS - 1] = tap % 2 ? 1e-30F : 0;
        assert_true(has_a_plain_sum_s_bits());
        draw_layer();
        for (size_t input = 0; input < INPUTS; input++)
            given.weights[4 * tap][tap][input] /= 100;
        assert_true(has_a_plain_sum_s_bits());
    }
}

static bool is_near(size_t i, int y, int x)
{
    int cell = (int)(i / OUTPUTS);
    return abs(cell / COLUMNS - y) <= 1 && abs(cell % COLUMNS - x) <= 1;
}

TEST(a_huge_value_changes_only_the_windows_that_hold_it)
{
    for (int place = 0; place < 4; place++) {
        draw_layer();
        int y = 4 + place / 2, x = 4 + place % 2;
        tensor before = convolved(1, NULL);
        given.x[y][x][70] = 1e30F;
        tensor after = convolved(1, NULL);
        for (size_t i = 0; i < tensor_count(&after); i++)
            assert_int_equal(((float *)before.data)[i] != ((float *)after.data)[i],
                             is_near(i, y, x));
        tensors_release((tensor[]){before, after}, 2);
    }
}

TEST(what_is_not_finite_comes_out_as_by_the_definition)
{
    /* Four times the last would overflow. */
    static const float VALUES[] = {INFINITY, -INFINITY, NAN, 3e38F};
    for (size_t round = 0; round < 8; round++) {
        cpu_allow_simd(round % 2);
        draw_layer();
        given.x[round ? 12 : 0][round][149] = VALUES[round / 2];
        tensor out = convolved(1, NULL);
        for (size_t i = 0; i < tensor_count(&out); i++) {
            double exact = defined_at(&out, 1, i), made = ((float *)out.data)[i];
            assert_true(isnan(exact)   ? isnan(made)
                        : isinf(exact) ? made == exact
                                       : fabs(made - exact) < 1e-3 + 1e-5 * fabs(exact));
        }
        tensor_release(&out);
    }
}

TEST(the_number_of_threads_changes_no_bit)
{
    draw_layer();
    tensor alone = convolved(1, NULL);
    for (size_t threads = 2; threads <= 5; threads++) {
        thread_pool *pool;
        assert_ok(thread_pool_create(threads, &pool, &err));
        tensor shared = convolved(1, pool);
        assert_true(tensor_equal(&alone, &shared));
        tensor_release(&shared);
        thread_pool_destroy(pool);
    }
    tensor_release(&alone);
}

TEST(an_empty_image_gives_what_its_padding_does)
{
    draw_layer();
    for (int axis = 0; axis < 3; axis++) {
        conv_params p = {CHANNELS_LAST,
                         {3, {1, 3, 3}, {1, 1, 1}, {1, 1, 1}, {axis == 0, 4, 4}, {0, 4, 4}},
                         1,
                         permutation_identity(5)};
        tensor operands[] = {{DTYPE_FLOAT32, {5, {1, 1, ROWS, COLUMNS, INPUTS}}, given.x},
                             {DTYPE_FLOAT32, {5, {OUTPUTS, 1, 3, 3, INPUTS}}, given.weights}},
               out;
        operands[0].shape.dims[1 + axis] = 0;
        assert_ok(op_apply(&op_conv, &(op_call){&p, operands, 2, &out, 1}, &err));
        assert_true(tensor_count(&out) > 0);
        for (size_t i = 0; i < tensor_count(&out); i++)
            assert_true(((float *)out.data)[i] == 0);
        tensor_release(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_as_accurate_as_a_plain_sum),
        cmocka_unit_test(it_is_taken_only_if_no_tap_is_left_out),
        cmocka_unit_test(a_huge_value_changes_only_the_windows_that_hold_it),
        cmocka_unit_test(what_is_not_finite_comes_out_as_by_the_definition),
        cmocka_unit_test(the_number_of_threads_changes_no_bit),
        cmocka_unit_test(an_empty_image_gives_what_its_padding_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
