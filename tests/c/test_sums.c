/* Statistics and error sums against plain arithmetic, and each SIMD table against the portable. */
#include "checks.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/statistics.h"
#include "base/numbers.h"
#include "base/random.h"
#include "kernels/channel_energy.h"
#include "kernels/cpu.h"
#include "kernels/storing.h"
#include "ops/direct.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"

enum { ROWS = 3, CHANNELS = 7, INNER = 13001, COUNT = ROWS * CHANNELS * INNER };

static float first[COUNT], second[COUNT];

static void draw(void)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++) {
        first[i] = i % 9 ? (float)(1000 + random_normal(&seed)) : 0;
        second[i] = (float)random_normal(&seed);
    }
}

static void assert_within(double actual, double expected, double tolerance)
{
    if (!(fabs(actual - expected) <= tolerance * fabs(expected)))
        fail_msg("%.17g is not %.17g", actual, expected);
}

static void assert_close(double actual, double expected)
{
    assert_within(actual, expected, 1e-10);
}

TEST(statistics_of_unaligned_floats_match_those_of_doubles)
{
    static char stored[sizeof first + 1];
    draw();
    first[5000] = NAN;
    first[COUNT - 1] = -INFINITY;
    memcpy(stored + 1, first, sizeof first);
    tensor floats = {DTYPE_FLOAT32, {1, {COUNT}}, first}, doubles;
    assert_ok(tensor_cast(&floats, DTYPE_FLOAT64, &doubles, &err));
    floats.data = stored + 1;
    statistics found[3] = {0};
    histogram bins[3];
    for (int i = 0; i < 3; i++) {
        cpu_allow_simd(i == 0);
        assert_ok(statistics_add(&found[i], i < 2 ? &floats : &doubles, &err));
        assert_ok(histogram_of(i < 2 ? &floats : &doubles, &found[i], &bins[i], &err));
        assert_memory_equal(&bins[i], &bins[0], sizeof bins[0]);
    }
    assert_memory_equal(&found[0], &found[1], sizeof found[0]);
    assert_memory_equal(&found[0], &found[2], offsetof(statistics, mean));
    assert_int_equal(found[0].finite, COUNT - 2);
    assert_int_equal(found[0].zeros, (COUNT + 8) / 9);
    assert_close(found[0].mean, found[2].mean);
    assert_close(found[0].squared_deviations, found[2].squared_deviations);
    tensor_release(&doubles);
}

TEST(channel_energies_add_up_from_any_pieces)
{
    const channel_split splits[] = {{ROWS, CHANNELS, INNER}, {ROWS * INNER, CHANNELS, 1}};
    draw();
    for (size_t s = 0; s < COUNT_OF(splits); s++) {
        double expected[CHANNELS] = {0}, found[2][CHANNELS] = {{0}};
        for (size_t i = 0; i < COUNT; i++)
            expected[i / splits[s].inner % CHANNELS] += square(first[i] - second[i]);
        for (int simd = 0; simd < 2; simd++) {
            cpu_allow_simd(simd);
            for (size_t at = 0; at < COUNT; at += 999)
                channel_energy_add_part(first + at, second + at, splits[s], at,
                                        min_size(999, COUNT - at), found[simd]);
        }
        assert_memory_equal(found[0], found[1], sizeof found[0]);
        for (size_t c = 0; c < CHANNELS; c++)
            assert_close(found[0][c], expected[c]);
    }
}

/* Sums in float keep six digits. */
static void assert_sums(const error_sums *found, const float *expected, const float *actual,
                        size_t count)
{
    error_sums plain = {.low = INFINITY, .high = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        if (is_extreme(expected[i]))
            continue;
        plain.count++;
        plain.signal += square(expected[i]);
        plain.actual += square(actual[i]);
        plain.error += square((double)actual[i] - expected[i]);
        plain.peak_error = fmax(plain.peak_error, fabs((double)actual[i] - expected[i]));
        plain.low = fmin(plain.low, expected[i]);
        plain.high = fmax(plain.high, expected[i]);
    }
    assert_int_equal(found->count, plain.count);
    assert_int_equal(found->mismatches, count - plain.count);
    assert_within(found->signal, plain.signal, 2e-6);
    assert_within(found->actual, plain.actual, 2e-6);
    assert_within(found->error, plain.error, 2e-6);
    assert_within(found->peak_error, plain.peak_error, 2e-6);
    assert_true(found->low == plain.low && found->high == plain.high);
}

static uint8_t stored[COUNT];

/* Fills `stored` with `second` on a grid that clips a little, and `first` with its real values. */
static real_array quantize_plainly(bool is_signed, size_t count)
{
    int low = is_signed ? INT8_MIN : 0;
    real_array grid = {stored, is_signed ? DTYPE_INT8 : DTYPE_UINT8, 0.03F, low + 131};
    for (size_t i = 0; i < count; i++) {
        float steps = isnan(second[i]) ? 0 : fminf(fmaxf(rintf(second[i] / grid.scale), -131), 124);
        stored[i] = (uint8_t)((int)steps + grid.zero);
        first[i] = steps * grid.scale;
    }
    return grid;
}

TEST(errors_of_floats_and_bytes_match_plain_sums)
{
    const size_t counts[] = {1, 15, 16, 41, ERROR_PIECE, ERROR_PIECE + 3, COUNT};
    draw();
    second[9000] = NAN;
    for (size_t i = 0; i < 4 * COUNT_OF(counts); i++) {
        size_t count = counts[i / 4];
        cpu_allow_simd(i & 1);
        real_array actual = quantize_plainly(i & 2, count);
        error_sums of_floats = {0}, of_bytes = {0};
        error_sums_add(&of_floats, second, first, count);
        error_sums_add_reals(&of_bytes, second, &actual, count);
        assert_sums(&of_floats, second, first, count);
        assert_memory_equal(&of_bytes, &of_floats, sizeof of_bytes);
    }
}

TEST(a_piece_gives_its_differences_and_both_ranges)
{
    enum { CHANNELS_IN_ROW = 43, LENGTH = 95 * CHANNELS_IN_ROW };
    draw();
    for (int choice = 0; choice < 4; choice++) {
        cpu_allow_simd(choice & 1);
        real_array actual = quantize_plainly(choice & 2, LENGTH);
        float differences[LENGTH], low = INFINITY, high = -INFINITY;
        double expected[CHANNELS_IN_ROW] = {0}, found[CHANNELS_IN_ROW] = {0};
        piece_errors piece;
        channel_split split = {1000, CHANNELS_IN_ROW, 1};
        assert_int_equal(channel_piece_length(split), LENGTH);
        assert_true(measure_piece(second, &actual, LENGTH, differences, &piece));
        channel_energy_add_piece(differences, split, LENGTH, LENGTH, found);
        for (size_t i = 0; i < LENGTH; i++) {
            expected[i % CHANNELS_IN_ROW] += square(first[i] - second[i]);
            low = fminf(low, first[i]);
            high = fmaxf(high, first[i]);
        }
        assert_sums(&piece.sums, second, first, LENGTH);
        assert_true(piece.actual_low == low && piece.actual_high == high);
        for (size_t c = 0; c < CHANNELS_IN_ROW; c++)
            assert_within(found[c], expected[c], 2e-6);
        assert_false(measure_piece(&(float){1e25F}, &actual, 1, differences, &piece));
    }
}

TEST(storing_quantizes_and_measures_what_is_clipped)
{
    static uint8_t made[COUNT];
    draw();
    second[9000] = NAN;
    second[20000] = -INFINITY;
    for (int choice = 0; choice < 4; choice++) {
        cpu_allow_simd(choice & 1);
        storing job = {second, COUNT, quantize_plainly(choice & 2, COUNT), true, true, -3.9F, 3.7F};
        job.stored.data = memset(made, 0x5A, sizeof made);
        storing_sums all = store_and_measure(&job, NULL);
        clipping found = all.clipped, expected = {0};
        for (size_t i = 0; i < COUNT; i++) {
            double beyond = fmaxf(fmaxf(job.low - second[i], second[i] - job.high), 0);
            expected.count += beyond > 0;
            expected.error += isfinite(beyond) ? square(beyond) : 0;
        }
        assert_memory_equal(made, stored, sizeof made);
        assert_sums(&all.stored, second, first, COUNT);
        assert_true(expected.count > 1 && found.count == expected.count);
        assert_within(found.error, expected.error, 2e-6);
    }
}

TEST(one_pass_measures_two_arrays_alike_on_any_number_of_threads)
{
    thread_pool *pool;
    assert_ok(thread_pool_create(3, &pool, &err));
    draw();
    second[7] = NAN;
    storing job = {second, COUNT, float_array(second), .other = float_array(first)};
    storing_sums alone = store_and_measure(&job, NULL), shared = store_and_measure(&job, pool);
    error_sums plain = error_sums_of(second, first, COUNT, pool);
    assert_memory_equal(&alone, &shared, sizeof alone);
    assert_memory_equal(&alone.other, &plain, sizeof plain);
    assert_int_equal(alone.stored.mismatches, 0);
    alone.stored.mismatches = 1; /* As assert_sums counts what is left out. */
    assert_sums(&alone.stored, second, second, COUNT);
    assert_sums(&alone.other, second, first, COUNT);
    thread_pool_destroy(pool);
}

TEST(energies_of_bytes_match_those_of_their_real_values)
{
    const channel_split splits[] = {
        {ROWS, CHANNELS, INNER}, {ROWS * INNER, CHANNELS, 1}, {1, 1, COUNT}, {2, CHANNELS, 1}};
    draw();
    for (size_t i = 0; i < 4 * COUNT_OF(splits); i++) {
        channel_split split = splits[i / 4];
        size_t count = split.outer * split.channels * split.inner;
        cpu_allow_simd(i & 1);
        real_array values = quantize_plainly(i & 2, count);
        double expected[CHANNELS] = {0}, found[CHANNELS] = {0};
        for (size_t k = 0; k < count; k++)
            expected[k / split.inner % split.channels] += square(first[k]);
        error_sums all = channel_energy_of_reals(&values, split, found);
        for (size_t c = 0; c < CHANNELS; c++)
            assert_within(found[c], expected[c], 2e-6);
        all.actual = all.signal;
        assert_sums(&all, first, first, count);
    }
}

TEST(energies_of_very_many_bytes_do_not_wrap)
{
    const size_t count = 20 << 20;
    uint8_t *many = malloc(count);
    assert_non_null(many);
    real_array values = {memset(many, UINT8_MAX, count), DTYPE_UINT8, 1, 0};
    double energy = 0;
    channel_energy_of_reals(&values, (channel_split){1, 1, count}, &energy);
    assert_close(energy, (double)count * UINT8_MAX * UINT8_MAX);
    free(many);
}

/* Large enough that the threads' ranges start in the middle of rows. */
TEST(threads_share_broadcast_arithmetic_and_dequantizing)
{
    thread_pool *pool;
    assert_ok(thread_pool_create(3, &pool, &err));
    draw();
    tensor inputs[] = {{DTYPE_FLOAT32, {3, {ROWS, CHANNELS, INNER}}, first},
                       {DTYPE_FLOAT32, {2, {CHANNELS, 1}}, second}},
           out;
    op_call call = {&(binary_function){BINARY_SUBTRACT}, inputs, 2, &out, 1, .pool = pool};
    assert_ok(op_apply(&op_binary, &call, &err));
    for (size_t i = 0; i < COUNT; i++)
        assert_true(((float *)out.data)[i] == first[i] - second[i / INNER % CHANNELS]);
    tensor_release(&out);

    inputs[0].dtype = DTYPE_UINT8;
    inputs[1].shape = (shape){1, {CHANNELS}};
    call.params = &(quantize_params){DTYPE_FLOAT32, .axis = 1};
    assert_ok(op_apply(&op_dequantize, &call, &err));
    for (size_t i = 0; i < COUNT; i++)
        assert_true(((float *)out.data)[i] ==
                    (float)((uint8_t *)first)[i] * second[i / INNER % CHANNELS]);
    tensor_release(&out);
    thread_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statistics_of_unaligned_floats_match_those_of_doubles),
        cmocka_unit_test(channel_energies_add_up_from_any_pieces),
        cmocka_unit_test(errors_of_floats_and_bytes_match_plain_sums),
        cmocka_unit_test(a_piece_gives_its_differences_and_both_ranges),
        cmocka_unit_test(storing_quantizes_and_measures_what_is_clipped),
        cmocka_unit_test(one_pass_measures_two_arrays_alike_on_any_number_of_threads),
        cmocka_unit_test(energies_of_bytes_match_those_of_their_real_values),
        cmocka_unit_test(energies_of_very_many_bytes_do_not_wrap),
        cmocka_unit_test(threads_share_broadcast_arithmetic_and_dequantizing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
