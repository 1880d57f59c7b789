/* Each table of loops against plain arithmetic, at lengths that leave every kind of tail. */
#include "checks.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "kernels/convert.h"
#include "kernels/cpu.h"
#include "kernels/fixed_math.h"
#include "kernels/layer_loops.h"
#include "kernels/small_float.h"

enum { LONGEST = 67, POISON = 0x5A };

/* Lengths of 1, 8, 15 and so on leave every remainder modulo 8. */
enum { LENGTH_STEP = 7 };

static bool is_portable_round;

/* Fails on an unexpected NaN or infinity. */
static void assert_near(double actual, double expected, double tolerance)
{
    bool agrees = isnan(expected)
                      ? isnan(actual)
                      : actual == expected ||
                            (isfinite(expected) &&
                             fabs(actual - expected) <= tolerance * fmax(fabs(expected), 1));
    if (!agrees)
        fail_msg("%.9g is not %.9g", actual, expected);
}

static void assert_untouched(const void *element)
{
    assert_int_equal(*(const uint8_t *)element, POISON);
}

static void random_floats(uint64_t seed, float *out, size_t count)
{
    const float special[] = {NAN, INFINITY, -INFINITY, 0, 2.5F, -0.5F, 0x1.fffffep-2F};
    for (size_t i = 0; i < count; i++) {
        uint64_t pick = random_next(&seed) % 32;
        out[i] = pick < COUNT_OF(special) ? special[pick] : (float)(3 * random_normal(&seed));
    }
}

static void random_shorts(uint64_t seed, int16_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (int16_t)((int)(random_next(&seed) % 511) - 255);
}

TEST(the_environment_can_turn_simd_off)
{
    assert_false(is_portable_round && cpu_has_avx2());
    assert_int_equal(loops_for_cpu() != &loops_portable, cpu_has_avx2());
}

static void check_unary(const loops *cpu, unary_function function, size_t count)
{
    float in[LONGEST], out[LONGEST + 1];
    unary_params f = {function, 0.2, 0.5};
    random_floats(count, in, count);
    memset(out, POISON, sizeof out);
    bool is_fast = cpu->unary(&f, in, out, count);
    for (size_t i = 0; is_fast && i < count; i++)
        assert_near(out[i], unary_of_real(&f, in[i]), 1e-6);
    assert_untouched(&out[is_fast ? count : 0]);
}

static void check_binary(const loops *cpu, binary_function f, size_t a_step, size_t b_step,
                         size_t count)
{
    float a[LONGEST], b[LONGEST], out[LONGEST + 1];
    random_floats(count, a, count);
    random_floats(count + 100, b, count);
    memset(out, POISON, sizeof out);
    assert_true(cpu->binary(f, &(operand_row){a, b, a_step, b_step, count}, out));
    for (size_t i = 0; i < count; i++)
        assert_near(out[i], (float)binary_of_reals(f, a[i * a_step], b[i * b_step]), 0);
    assert_untouched(&out[count]);
}

TEST(elementwise_loops_match_double_precision_and_keep_nan)
{
    const binary_function fast[] = {BINARY_ADD,     BINARY_SUBTRACT, BINARY_MULTIPLY, BINARY_DIVIDE,
                                    BINARY_MINIMUM, BINARY_MAXIMUM,  BINARY_PRELU};
    const loops *cpu = loops_for_cpu();
    for (size_t count = 1; count <= LONGEST; count += LENGTH_STEP) {
        for (unary_function f = UNARY_ABS; f <= UNARY_IS_INFINITE; f++)
            check_unary(cpu, f, count);
        for (size_t i = 0; i < 3 * COUNT_OF(fast); i++)
            check_binary(cpu, fast[i / 3], i % 3 != 0, i % 3 != 1, count);
    }
    float in[LONGEST], out[LONGEST];
    random_floats(1, in, LONGEST);
    assert_false(cpu->binary(BINARY_POWER, &(operand_row){in, &(float){3}, 1, 0, LONGEST}, out));
    assert_true(cpu->binary(BINARY_POWER, &(operand_row){in, &(float){2}, 1, 0, LONGEST}, out));
    for (size_t i = 0; i < LONGEST; i++)
        assert_near(out[i], (float)pow(in[i], 2), 0);
    cpu->clamp(in, 0, 6, out, LONGEST);
    for (size_t i = 0; i < LONGEST; i++)
        assert_near(out[i], isnan(in[i]) ? NAN : fminf(fmaxf(in[i], 0), 6), 0);
}

TEST(softmax_matches_its_definition_and_spreads_nan)
{
    const loops *cpu = loops_for_cpu();
    for (size_t count = 1; count <= LONGEST; count += LENGTH_STEP) {
        float in[LONGEST], out[LONGEST];
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += exp((double)(in[i] = 200 + (float)(i * 7 % 11)));
        cpu->softmax(in, false, out, count);
        for (size_t i = 0; i < count; i++)
            assert_near(out[i], exp((double)in[i]) / sum, 1e-6);
        in[0] = NAN;
        cpu->softmax(in, true, out, count);
        assert_true(isnan(out[count - 1]));
    }
}

TEST(quantizing_rounds_ties_as_told)
{
    const loops *cpu = loops_for_cpu();
    for (int away = 0; away < 2; away++) {
        float in[LONGEST], x[LONGEST], scales[LONGEST], zeros[LONGEST];
        int8_t stored[LONGEST];
        random_floats(5, in, LONGEST);
        for (size_t i = 0; i < LONGEST; i++)
            x[i] = in[i], scales[i] = i % 3 ? 1 : 0.02F, zeros[i] = (float)(i % 5);
        cpu->quantize(x, scales, zeros, away, LONGEST);
        convert(cpu, DTYPE_FLOAT32, x, DTYPE_INT8, stored, LONGEST);
        for (size_t i = 0; i < LONGEST; i++) {
            float steps = isnan(in[i]) ? 0 : (away ? roundf : rintf)(in[i] / scales[i]);
            assert_near(stored[i], fminf(fmaxf(steps + zeros[i], -128), 127), 0);
        }
    }
}

TEST(erf_is_within_a_little_over_one_unit_in_the_last_place)
{
    enum { COUNT = 1024, STRIDE = 257 };
    float in[COUNT], out[COUNT];
    for (uint32_t bits = float_to_bits(1e-30F); bits < float_to_bits(8);) {
        for (size_t i = 0; i < COUNT; i++, bits += STRIDE)
            in[i] = float_from_bits(bits | (uint32_t)i << 31);
        assert_true(loops_for_cpu()->unary(&(unary_params){UNARY_ERF}, in, out, COUNT));
        for (size_t i = 0; i < COUNT; i++) {
            double exact = erf((double)in[i]);
            assert_true(fabs(out[i] - exact) <= 1.01 * ldexp(1, ilogb(exact) - 23));
        }
    }
}

TEST(float_totals_are_taken_in_float64)
{
    const loops *cpu = loops_for_cpu();
    float in[LONGEST];
    for (size_t count = 1; count <= LONGEST; count += LENGTH_STEP) {
        double totals[LONGEST + 1], expected = 0;
        memset(totals, POISON, sizeof totals);
        for (size_t i = 0; i < count; i++) {
            expected += in[i] = i % 3 ? (float)i : 0x1p30F;
            totals[i] = 0.25;
        }
        assert_near(cpu->total(in, count), expected, 0);
        cpu->add_to_totals(in, totals, count);
        for (size_t i = 0; i < count; i++)
            assert_near(totals[i], in[i] + 0.25, 0);
        assert_untouched(&totals[count]);
    }
}

TEST(rescaling_rounds_twice)
{
    const loops *cpu = loops_for_cpu();
    int32_t in[LONGEST], x[LONGEST], mantissas[LONGEST], exponents[LONGEST];
    uint64_t seed = 3;
    for (size_t i = 0; i < LONGEST; i++) {
        x[i] = in[i] = (int32_t)(random_normal(&seed) * 1000);
        mantissas[i] = i % 2 ? 1 << 30 : (int32_t)(random_next(&seed) >> 33 | 1 << 30);
        exponents[i] = (int32_t)(i % 7) - 4;
    }
    cpu->rescale(x, &(rescale_row){mantissas, exponents, 3, -7, -2000, 2500}, x, LONGEST);
    for (size_t i = 0; i < LONGEST; i++) {
        int left = exponents[i] > 0 ? exponents[i] : 0;
        double product = floor(ldexp((in[i] - 3.0) * mantissas[i], left - 31) + 0.5);
        assert_near(x[i], fmin(fmax(round(ldexp(product, exponents[i] - left)) - 7, -2000), 2500),
                    0);
    }
}

TEST(values_are_nudged_by_their_deviation_in_the_direction_of_their_bit)
{
    const uint64_t signs = 0x9E3779B97F4A7C15;
    for (size_t count = 1; count <= NUDGED_AT_ONCE; count += LENGTH_STEP) {
        float *in = malloc(count * sizeof *in), *out = malloc(count * sizeof *out);
        double *variances = malloc(count * sizeof *variances);
        assert_true(in && out && variances);
        for (size_t i = 0; i < count; i++) {
            in[i] = i % 9 == 8 ? 1e30F : 3 * (float)i;
            variances[i] = 4 * square((double)i);
        }
        /* Each deviation is 9 * i. */
        loops_for_cpu()->nudge(in, &(nudging){variances, 5.0 / 9, 9, signs}, out, count);
        for (size_t i = 0; i < count; i++)
            assert_near(out[i], i % 9 == 8 ? 1e30F : (signs >> i & 1 ? 12.0 : -6.0) * (double)i,
                        1e-6);
        free(in);
        free(out);
        free(variances);
    }
}

TEST(extremes_are_found_at_every_place_and_keep_nan)
{
    static const float ODD[] = {-3, INFINITY, NAN};
    for (size_t count = 1; count <= LONGEST; count++) {
        float *values = malloc(count * sizeof *values);
        assert_non_null(values);
        for (size_t round = 0; round < count * COUNT_OF(ODD); round++) {
            float odd = ODD[round / count];
            for (size_t i = 0; i < count; i++)
                values[i] = i == round % count ? odd : -2;
            bool is_alone = count == 1 || isnan(odd);
            assert_near(loops_for_cpu()->extreme(values, count, true),
                        is_alone ? odd : fminf(odd, -2), 0);
            assert_near(loops_for_cpu()->extreme(values, count, false),
                        is_alone ? odd : fmaxf(odd, -2), 0);
        }
        free(values);
    }
}

TEST(rescaling_is_the_same_in_every_table_at_the_extremes)
{
    int32_t in[LONGEST], mantissas[LONGEST], exponents[LONGEST], fast[LONGEST], plain[LONGEST];
    rescale_row row = {mantissas, exponents, 0, 0, INT32_MIN, INT32_MAX};
    for (uint64_t seed = 0, round = 0; round < 2000; round++) {
        for (size_t i = 0; i < LONGEST; i++) {
            in[i] = (int32_t)random_next(&seed) >> (random_next(&seed) % 32);
            mantissas[i] = i % 5 ? (int32_t)random_next(&seed) | 1 : 1 << 30;
            exponents[i] = (int32_t)(random_next(&seed) % 62) - 31;
        }
        loops_for_cpu()->rescale(in, &row, fast, LONGEST);
        loops_portable.rescale(in, &row, plain, LONGEST);
        assert_memory_equal(fast, plain, sizeof fast);
    }
}

TEST(one_pass_quantization_rounds_saturates_and_returns)
{
    const loops *cpu = loops_for_cpu();
    for (size_t count = 1; count <= LONGEST; count += LENGTH_STEP) {
        bool is_signed = count % 2, away = count % 3;
        byte_grid grid = {count % 4 ? 1 : 0.02F, 5, is_signed, away};
        double low = is_signed ? INT8_MIN : 0;
        float in[LONGEST], back[LONGEST + 1];
        uint8_t stored[LONGEST + 1];
        random_floats(count, in, count);
        memset(stored, POISON, sizeof stored);
        memset(back, POISON, sizeof back);
        cpu->quantize_to_bytes(in, &grid, stored, count);
        cpu->dequantize_run(is_signed ? DTYPE_INT8 : DTYPE_UINT8, stored, 0.5F, 5, back, count);
        for (size_t i = 0; i < count; i++) {
            float steps = isnan(in[i]) ? 0 : (away ? roundf : rintf)(in[i] / grid.scale);
            assert_near(back[i] * 2 + 5, fmin(fmax(steps + 5, low), low + UINT8_MAX), 0);
        }
        assert_untouched(&stored[count]);
        assert_untouched(&back[count]);
    }
}

TEST(fixed_point_functions_approach_the_real_ones)
{
    for (int i = 0; i < 100; i++) {
        double x = i / 100.0;
        assert_near(fixed_exp((int32_t)ldexp(-20 * x, 26), 5, 32) * 0x1p-31, exp(-20 * x), 1e-6);
        assert_near(fixed_reciprocal_of_one_plus((int32_t)ldexp(x, 31), 32) * 0x1p-31, 1 / (1 + x),
                    1e-8);
        assert_near(fixed_tanh(600 * i - 30000, 3, 16) * 0x1p-15, tanh((600 * i - 30000) * 0x1p-12),
                    5e-4);
        assert_near(fixed_sigmoid(600 * i - 30000, 3, 16) * 0x1p-15,
                    1 / (1 + exp((30000 - 600 * i) * 0x1p-12)), 5e-4);
        fixed_multiplier root = fixed_inverse_root(i * i + 1);
        assert_near(ldexp(root.mantissa, root.exponent - 31), 1 / sqrt(i * i + 1), 1e-6);
    }
}

TEST(small_floats_survive_a_round_trip)
{
    for (dtype type = DTYPE_FLOAT4_E2M1FN; type <= DTYPE_BFLOAT16; type++) {
        for (unsigned bits = 0; bits < 1U << dtype_bits(type); bits++) {
            double x = small_float_decode(type, (uint16_t)bits);
            if (!isnan(x))
                assert_int_equal(small_float_encode(type, x, false), bits);
        }
    }
    assert_near(small_float_decode(DTYPE_FLOAT8_E4M3FN, 0x7E), 448, 0);
    assert_near(small_float_decode(DTYPE_FLOAT8_E5M2FNUZ, 0x7F), 57344, 0);
    assert_near(small_float_decode(DTYPE_FLOAT16, 1), 0x1p-24, 0);
    assert_int_equal(small_float_encode(DTYPE_FLOAT16, 65520, false), 0x7C00);
    assert_int_equal(small_float_encode(DTYPE_BFLOAT16, 1 + 0x1p-8, false), 0x3F80);
}

TEST(half_conversion_is_the_same_in_every_table)
{
    float in[LONGEST], back[LONGEST];
    uint16_t halves[LONGEST];
    random_floats(9, in, LONGEST);
    const loops *cpu = loops_for_cpu();
    cpu->float_to_half(in, halves, LONGEST);
    cpu->half_to_float(halves, back, LONGEST);
    for (size_t i = 0; i < LONGEST; i++)
        assert_near(
            back[i],
            small_float_decode(DTYPE_FLOAT16, small_float_encode(DTYPE_FLOAT16, in[i], false)), 0);
}

TEST(floats_saturate_and_integers_wrap)
{
    const float reals[] = {NAN, -1e30F, 1e30F, -2.9F};
    for (dtype type = DTYPE_INT2; type <= DTYPE_INT64; type++) {
        int64_t narrow[4], wide[4], least = dtype_min(type),
                                    past = (int64_t)((uint64_t)dtype_max(type) + 1);
        convert(loops_for_cpu(), DTYPE_FLOAT32, reals, type, narrow, 4);
        convert(loops_for_cpu(), type, narrow, DTYPE_INT64, wide, 4);
        const int64_t expected[] = {0, least, dtype_max(type), max_int(-2, least)};
        assert_memory_equal(wide, expected, sizeof wide);
        convert(loops_for_cpu(), DTYPE_INT64, &past, type, narrow, 1);
        convert(loops_for_cpu(), type, narrow, DTYPE_INT64, wide, 1);
        assert_int_equal(wide[0], least);
    }
}

static void check_transpose(transpose_loop *transpose, size_t size, size_t rows, size_t columns)
{
    enum { STRIDE = LONGEST + 3 };
    static uint8_t in[STRIDE * STRIDE * 4], out[sizeof in];
    for (size_t i = 0; i < sizeof in; i++)
        in[i] = (uint8_t)(i % 251);
    memset(out, POISON, sizeof out);
    transpose(in, STRIDE, out, STRIDE, rows, columns);
    for (size_t r = 0; r < STRIDE; r++)
        for (size_t c = 0; c < STRIDE; c++)
            if (r < rows && c < columns)
                assert_memory_equal(out + (c * STRIDE + r) * size, in + (r * STRIDE + c) * size,
                                    size);
            else
                assert_untouched(out + (c * STRIDE + r) * size);
}

TEST(transposes_write_exactly_their_matrix)
{
    const loops *cpu = loops_for_cpu();
    for (size_t rows = 1; rows <= LONGEST; rows += LENGTH_STEP) {
        for (size_t columns = 1; columns <= LONGEST; columns += LENGTH_STEP) {
            check_transpose(cpu->transpose_bytes, 1, rows, columns);
            check_transpose(cpu->transpose_words, 4, rows, columns);
        }
    }
}

static void check_window(const loops *cpu, size_t width, size_t stride, size_t channels)
{
    enum { TAPS = 3, MOST_CHANNELS = 19, SIZE = (3 * LONGEST + 5) * MOST_CHANNELS };
    static float in[SIZE], weights[SIZE], largest[SIZE], sums[SIZE];
    const size_t offsets[TAPS] = {0, channels, 4 * channels};
    window_row row = {width, stride * channels, channels, offsets, TAPS};
    random_floats(1, in, SIZE);
    random_floats(2, weights, SIZE);
    memset(largest, POISON, sizeof largest);
    memset(sums, POISON, sizeof sums);
    cpu->window_maximum(&row, in, largest);
    if (channels == 1)
        layer_loops_for_cpu().depthwise_plane(&row, in, weights, weights[1], NO_BOUNDS, sums);
    for (size_t i = 0; i < width * channels; i++) {
        float peak = -INFINITY, sum = weights[1 + i % channels];
        for (size_t t = 0; t < TAPS; t++) {
            size_t at = i / channels * row.step + offsets[t] + i % channels,
                   tap = t * channels + i % channels;
            peak = isnan(peak) || isnan(in[at]) ? NAN : fmaxf(peak, in[at]);
            sum += in[at] * weights[tap];
        }
        assert_near(largest[i], peak, 0);
        if (channels == 1)
            assert_near(sums[i], sum, 0);
    }
    assert_untouched(&largest[width * channels]);
    assert_untouched(&sums[width * channels]);
}

TEST(window_loops_match_plain_loops)
{
    const loops *cpu = loops_for_cpu();
    for (size_t width = 1; width <= LONGEST; width += LENGTH_STEP) {
        for (size_t stride = 1; stride <= 3; stride++) {
            check_window(cpu, width, stride, 1);
            check_window(cpu, width, stride, 19);
        }
    }
}

enum { MOST_ROWS = 4 * TILE_ROWS };

/* The floats are small integers too, so that both kinds of tile have one exact answer. */
static void check_tile(size_t rows, size_t depth)
{
    enum { SIZE = LONGEST * TILE_COLUMNS, SUMS = MOST_ROWS * TILE_COLUMNS };
    static int16_t pairs[SIZE][2];
    static float floats[SIZE];
    int32_t sums[SUMS + 1];
    float reals[SUMS + 1];
    size_t offsets[LONGEST];
    const char *starts[2][MOST_ROWS];
    random_shorts(depth, pairs[0], 2 * SIZE);
    memset(sums, POISON, sizeof sums);
    memset(reals, POISON, sizeof reals);
    for (size_t i = 0; i < SIZE; i++)
        floats[i] = pairs[i][0];
    for (size_t k = 0; k < depth; k++)
        offsets[k] = k * 11 % 200 * CELL_BYTES;
    for (size_t r = 0; r < rows; r++)
        starts[0][r] = (char *)pairs[5 * r], starts[1][r] = (char *)&floats[5 * r];
    for (size_t i = 0; i < rows * TILE_COLUMNS; i++)
        reals[i] = (float)(sums[i] = (int32_t)i);
    char *panels[] = {(char *)pairs, (char *)floats}, *outs[] = {(char *)sums, (char *)reals};
    strip_loop *multiply[] = {layer_loops_for_cpu().integer_strip,
                              layer_loops_for_cpu().float_strip};
    for (int i = 0; i < 2; i++)
        multiply[i](&(strip){starts[i], rows, offsets, depth, panels[i], outs[i], outs[i],
                             STEP_BYTES, STEP_BYTES, panels[i], NO_BOUNDS});
    for (size_t i = 0; i < rows * TILE_COLUMNS; i++) {
        int32_t halves[2] = {(int32_t)i, 0};
        for (size_t k = 0; k < depth; k++)
            for (int h = 0; h < 2; h++)
                halves[h] += pairs[5 * (i / TILE_COLUMNS) + offsets[k] / CELL_BYTES][h] *
                             pairs[k * TILE_COLUMNS + i % TILE_COLUMNS][h];
        assert_int_equal(sums[i], halves[0] + halves[1]);
        assert_near(reals[i], halves[0], 0);
    }
    assert_untouched(&sums[rows * TILE_COLUMNS]);
    assert_untouched(&reals[rows * TILE_COLUMNS]);
}

TEST(tiles_are_exact)
{
    for (size_t depth = 1; depth <= LONGEST; depth += LENGTH_STEP)
        for (size_t rows = 1; rows <= MOST_ROWS; rows++)
            check_tile(rows, depth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_environment_can_turn_simd_off),
        cmocka_unit_test(elementwise_loops_match_double_precision_and_keep_nan),
        cmocka_unit_test(softmax_matches_its_definition_and_spreads_nan),
        cmocka_unit_test(quantizing_rounds_ties_as_told),
        cmocka_unit_test(erf_is_within_a_little_over_one_unit_in_the_last_place),
        cmocka_unit_test(float_totals_are_taken_in_float64),
        cmocka_unit_test(rescaling_rounds_twice),
        cmocka_unit_test(values_are_nudged_by_their_deviation_in_the_direction_of_their_bit),
        cmocka_unit_test(extremes_are_found_at_every_place_and_keep_nan),
        cmocka_unit_test(rescaling_is_the_same_in_every_table_at_the_extremes),
        cmocka_unit_test(one_pass_quantization_rounds_saturates_and_returns),
        cmocka_unit_test(fixed_point_functions_approach_the_real_ones),
        cmocka_unit_test(small_floats_survive_a_round_trip),
        cmocka_unit_test(half_conversion_is_the_same_in_every_table),
        cmocka_unit_test(floats_saturate_and_integers_wrap),
        cmocka_unit_test(transposes_write_exactly_their_matrix),
        cmocka_unit_test(window_loops_match_plain_loops),
        cmocka_unit_test(tiles_are_exact),
    };
    setenv("NNPROBE_SIMD", "off", 1);
    is_portable_round = true;
    int failures = cmocka_run_group_tests_name("portable", tests, NULL, NULL);
    is_portable_round = false;
    cpu_allow_simd(true);
    return failures + cmocka_run_group_tests_name("fastest", tests, NULL, NULL);
}
