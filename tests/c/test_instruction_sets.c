/* The kernels of each instruction set that may run, against the portable ones. Every operand is an
 * allocation of exactly its size, for ASan. Floats are small integers, so their sums are exact. */
#include "checks.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "kernels/cpu.h"
#include "kernels/error_loops.h"
#include "kernels/streamed_product.h"
#include "kernels/sum_finish.h"
#include "ops/conv.h"

static const unsigned SETS[] = {CPU_AVX2, CPU_AVX2 | CPU_AVX_VNNI, CPU_AVX2 | CPU_AVX512,
                                CPU_AVX2 | CPU_AVX512 | CPU_AVX512_VNNI, CPU_ARM_DOT};

static unsigned tested_set;
static uint64_t seed;

/* The portable kernels for 0, and those under test for 1. */
static layer_loops use(int side)
{
    cpu_allow(side ? tested_set : 0);
    return layer_loops_for_cpu();
}

/* Half of all draws are one of the two ends. */
static int64_t draw(int64_t least, int64_t most)
{
    uint64_t bits = random_next(&seed);
    return bits & 1   ? least + (int64_t)((bits >> 8) % (uint64_t)(most - least + 1))
           : bits & 2 ? least
                      : most;
}

static void *allocations[64];
static size_t allocation_count;

/* Poisoned, and kept until free_all. */
static void *room(size_t size)
{
    void *made = malloc(size);
    assert_true(made && allocation_count < COUNT_OF(allocations));
    return allocations[allocation_count++] = memset(made, 0xA5, size);
}

static void free_all(void)
{
    while (allocation_count > 0)
        free(allocations[--allocation_count]);
}

static void *drawn(dtype type, size_t count, int64_t least, int64_t most)
{
    size_t size = dtype_size(type);
    char *made = room(count * size);
    for (size_t i = 0; i < count; i++) {
        int64_t whole = draw(least, most);
        memcpy(made + i * size, type == DTYPE_FLOAT32 ? (void *)&(float){(float)whole} : &whole,
               size);
    }
    return made;
}

static void *small_floats(size_t count)
{
    return drawn(DTYPE_FLOAT32, count, -9, 9);
}

static void *any_words(size_t count)
{
    return drawn(DTYPE_INT32, count, INT32_MIN, INT32_MAX);
}

enum { FLOATS, PAIRS, QUADS, MOST_ROWS = 2 * TILE_ROWS + 5, MOST_DEPTH = 9 };

/* No portable loop takes bytes. */
static void add_byte_products(const strip *s, bool is_signed)
{
    for (size_t i = 0; i < s->row_count * TILE_COLUMNS; i++) {
        size_t r = i / TILE_COLUMNS, c = i % TILE_COLUMNS;
        uint32_t sum = ((const uint32_t *)(s->start + r * s->start_stride))[c];
        for (size_t k = 0; k < s->depth * CELL_BYTES; k++) {
            char x = s->rows[r][s->offsets[k / CELL_BYTES] + k % CELL_BYTES];
            char w = s->panel[k / CELL_BYTES * STEP_BYTES + c * CELL_BYTES + k % CELL_BYTES];
            sum += (uint32_t)((is_signed ? (int8_t)x : (uint8_t)x) * (int8_t)w);
        }
        ((uint32_t *)(s->out + r * s->out_stride))[c] = sum;
    }
}

static void *drawn_cells(int kind, size_t count)
{
    return kind == FLOATS  ? small_floats(count)
           : kind == PAIRS ? drawn(DTYPE_INT16, 2 * count, -INT16_MAX, INT16_MAX)
                           : drawn(DTYPE_INT8, 4 * count, INT8_MIN - (int)(seed & 1), INT8_MAX);
}

static void check_strip(int kind, size_t row_count, size_t depth, size_t panels)
{
    const layer_loops portable = use(0), cpu = use(1);
    const char **rows = room(row_count * sizeof *rows);
    size_t *offsets = room(depth * sizeof *offsets), size = panels * row_count * STEP_BYTES;
    for (size_t r = 0; r < row_count; r++)
        rows[r] = drawn_cells(kind, depth);
    for (size_t k = 0; k < depth; k++)
        offsets[k] = (depth - 1 - k) * CELL_BYTES;
    char *weights = drawn_cells(kind, panels * depth * TILE_COLUMNS), *expected = room(size);
    if (kind == QUADS && cpu.needs_small_weights)
        weights = drawn(DTYPE_INT8, panels * depth * STEP_BYTES, -SMALL_WEIGHT, SMALL_WEIGHT);
    char *start = kind == FLOATS ? small_floats(size / CELL_BYTES) : any_words(size / CELL_BYTES);
    if (kind == FLOATS)
        ((float *)start)[0] = NAN, ((float *)(start + size))[-1] = -INFINITY;
    strip s = {rows,
               row_count,
               offsets,
               depth,
               weights,
               start,
               room(size),
               panels * STEP_BYTES,
               STEP_BYTES,
               weights,
               {-60, 70},
               panels == 2,
               {depth * STEP_BYTES, STEP_BYTES, row_count * STEP_BYTES}};
    (kind == FLOATS ? cpu.float_strip : kind == PAIRS ? cpu.integer_strip : cpu.byte_strip)(&s);
    for (size_t i = 0; i < panels; i++) {
        strip one = s;
        one.has_twin = false;
        one.panel += i * s.twin.panel;
        one.start += i * s.twin.start;
        one.out = expected + i * s.twin.out;
        if (kind == QUADS)
            add_byte_products(&one, cpu.takes_signed_bytes);
        else
            (kind == FLOATS ? portable.float_strip : portable.integer_strip)(&one);
    }
    assert_memory_equal(s.out, expected, size);
    free_all();
}

TEST(strips_of_every_height_agree)
{
    const layer_loops cpu = use(1);
    assert_int_equal(cpu.byte_strip && !cpu.needs_small_weights,
                     (tested_set & (CPU_AVX_VNNI | CPU_AVX512_VNNI | CPU_ARM_DOT)) != 0);
    for (int kind = FLOATS; kind <= (cpu.byte_strip ? QUADS : PAIRS); kind++)
        for (size_t rows = 1; rows <= MOST_ROWS; rows++)
            for (size_t depth = 1; depth <= MOST_DEPTH; depth += depth / 3 + 1)
                for (size_t panels = 1; panels <= 1U + cpu.takes_twins; panels++)
                    check_strip(kind, rows, depth, panels);
}

static void check_depthwise(int kind, size_t taps, size_t channels)
{
    const void **cells = room(taps * DEPTHWISE_POSITIONS * sizeof *cells);
    size_t row = kind == FLOATS ? channels : channels / 2, size = channels * CELL_BYTES;
    for (size_t i = 0; i < taps * DEPTHWISE_POSITIONS; i++)
        cells[i] = drawn_cells(kind, row);
    depthwise_block b = {cells,
                         taps,
                         channels,
                         drawn_cells(kind, taps * row),
                         kind == FLOATS ? small_floats(channels) : any_words(channels),
                         .bounds = {-60, 70}};
    void *results[2][DEPTHWISE_POSITIONS];
    for (int side = 0; side < 2; side++) {
        for (size_t p = 0; p < DEPTHWISE_POSITIONS; p++)
            b.out[p] = results[side][p] = room(size);
        (kind == FLOATS ? use(side).depthwise_floats : use(side).depthwise_integers)(&b);
    }
    for (size_t p = 0; p < DEPTHWISE_POSITIONS; p++)
        for (size_t c = 0; c < channels; c++)
            assert_true(kind == FLOATS
                            ? ((float *)results[0][p])[c] == ((float *)results[1][p])[c]
                            : ((int32_t *)results[0][p])[c] == ((int32_t *)results[1][p])[c]);
    free_all();
}

TEST(depthwise_loops_of_every_width_agree)
{
    for (size_t channels = 1; channels <= 70; channels++)
        check_depthwise(FLOATS, 1 + channels % 9, channels);
    for (size_t panels = 1; panels <= 5; panels++)
        for (size_t taps = 2; taps <= 10; taps += 2)
            check_depthwise(PAIRS, taps, panels * TILE_COLUMNS);
}

TEST(sums_become_the_same_bytes)
{
    for (size_t round = 0; round < 400; round++) {
        size_t columns = 1 + round % 50, rows = 1 + round % 3;
        size_t stride = round_up(columns, TILE_COLUMNS);
        rescale_panel *panels = room(stride / TILE_COLUMNS * sizeof *panels);
        for (size_t c = 0; c < stride; c++)
            assert_true(rescale_panels_set(
                panels, c, round & 64 ? RESCALE_DOUBLE_ROUNDING : RESCALE_SINGLE_ROUNDING,
                (fixed_multiplier){(int32_t)draw(1 << 30, INT32_MAX), (int)draw(-31, -1)}));
        int32_t low = round & 128 ? 0 : INT8_MIN;
        byte_rescaling how = {panels, round & 64, (int32_t)draw(low, low + 255),
                              (int32_t)draw(low, low + 9), (int32_t)draw(low + 200, low + 255)};
        int32_t *sums = any_words(rows * stride);
        for (size_t i = 0; i < rows * stride; i++)
            sums[i] >>= draw(0, 30);
        void *results[] = {room(rows * columns), room(rows * columns)};
        for (int side = 0; side < 2; side++)
            use(side).sums_to_bytes(
                &(sum_rows){sums, stride, rows, columns, results[side], columns}, &how);
        assert_memory_equal(results[0], results[1], rows * columns);
        free_all();
    }
}

static tensor drawn_tensor(dtype type, shape s)
{
    bool is_whole = type != DTYPE_FLOAT32;
    return (tensor){type, s,
                    drawn(type, shape_count(&s), is_whole ? dtype_min(type) : 1,
                          is_whole ? dtype_max(type) : 9)};
}

/* Of up to three stretches and two blocks of panels. Zero points may lie beyond their types. */
static void check_layer(dtype input, dtype weights, int64_t weight_zero, thread_pool *pool)
{
    dim side = draw(1, 3), pad = draw(0, side - 1), groups = draw(0, 3) ? 1 : 3;
    bool is_deep = random_next(&seed) % 8 == 0, is_first = draw(0, 1);
    dim inputs = is_deep ? 1100 / side / side : draw(2, 9);
    dim outputs = groups * draw(1, groups > 1 || is_deep ? 56 : 150);
    conv_params p = {is_first ? CHANNELS_FIRST : CHANNELS_LAST,
                     {2, {side, side}, {draw(1, 2), 1}, {1, draw(1, 2)}, {pad, 0}, {0, pad}},
                     groups,
                     permutation_identity(4),
                     &weight_zero,
                     input != DTYPE_FLOAT32};
    shape x =
        is_first ? (shape){4, {1, groups * inputs, 3, 6}} : (shape){4, {1, 3, 6, groups * inputs}};
    tensor operands[] = {
        drawn_tensor(input, x),
        drawn_tensor(weights, (shape){4, {outputs, side, side, inputs}}),
        drawn_tensor(input == DTYPE_FLOAT32 ? input : DTYPE_INT32, (shape){1, {outputs}}),
        {DTYPE_INT32,
         {0},
         drawn(DTYPE_INT32, 1, draw(0, 1) ? 0 : INT8_MIN, draw(0, 1) ? INT8_MAX : UINT8_MAX)}};
    tensor results[2];
    for (int i = 0; i < 2; i++) {
        use(i);
        op_call call = {&p,          operands, input == DTYPE_FLOAT32 ? 3 : 4,
                        &results[i], 1,        .pool = i ? pool : NULL};
        assert_ok(op_apply(input == DTYPE_FLOAT32 ? &op_conv : &op_integer_conv, &call, &err));
    }
    assert_memory_equal(results[0].data, results[1].data, tensor_bytes(&results[0]));
    tensors_release(results, 2);
    free_all();
}

TEST(whole_layers_agree)
{
    static const struct {
        dtype input, weights;
        int64_t zero;
    } KINDS[] = {{DTYPE_FLOAT32, DTYPE_FLOAT32}, {DTYPE_INT8, DTYPE_INT8},
                 {DTYPE_UINT8, DTYPE_INT8},      {DTYPE_UINT8, DTYPE_UINT8, 128},
                 {DTYPE_INT8, DTYPE_INT8, 1},    {DTYPE_INT8, DTYPE_INT8, -1},
                 {DTYPE_UINT4, DTYPE_UINT4, 8},  {DTYPE_INT4, DTYPE_INT4, -120}};
    thread_pool *pool;
    assert_ok(thread_pool_create(3, &pool, &err));
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        for (int round = 0; round < 24; round++)
            check_layer(KINDS[i].input, KINDS[i].weights, KINDS[i].zero, round % 2 ? pool : NULL);
    thread_pool_destroy(pool);
}

/* One weight more than the small ones would saturate, wherever it lies. */
TEST(the_largest_products_of_small_weights_are_exact)
{
    enum { DEPTH = 70, OUTPUTS = 3, ZERO = 100 };
    use(1);
    for (size_t round = 0; round <= 2 * (size_t)DEPTH * OUTPUTS + 1; round++) {
        int sign = round % 2 ? 1 : -1;
        size_t odd_one = round / 2;
        uint8_t *weights =
            memset(room(DEPTH * OUTPUTS), ZERO + sign * SMALL_WEIGHT, DEPTH * OUTPUTS);
        if (odd_one < DEPTH * OUTPUTS)
            weights[odd_one] = (uint8_t)(ZERO + sign * (SMALL_WEIGHT + 1));
        conv_params p = {CHANNELS_LAST, {0}, 1, permutation_identity(2), &(int64_t){ZERO}, 1};
        tensor operands[] = {{DTYPE_UINT8, {2, {1, DEPTH}}, memset(room(DEPTH), 255, DEPTH)},
                             {DTYPE_UINT8, {2, {OUTPUTS, DEPTH}}, weights}},
               out;
        assert_ok(op_apply(&op_integer_conv, &(op_call){&p, operands, 2, &out, 1}, &err));
        for (size_t o = 0; o < OUTPUTS; o++)
            assert_int_equal(tensor_integer_at(&out, o),
                             sign * 255 * (DEPTH * SMALL_WEIGHT + (odd_one / DEPTH == o)));
        tensor_release(&out);
        free_all();
    }
}

TEST(a_product_without_depth_is_its_bias)
{
    use(1);
    conv_params p = {CHANNELS_LAST, .groups = 1, .weight_order = permutation_identity(2)};
    tensor operands[] = {drawn_tensor(DTYPE_UINT8, (shape){2, {1, 0}}),
                         drawn_tensor(DTYPE_INT8, (shape){2, {TILE_COLUMNS, 0}}),
                         drawn_tensor(DTYPE_INT32, (shape){1, {TILE_COLUMNS}}),
                         {DTYPE_UINT8, {0}, &(uint8_t){7}}},
           out;
    assert_ok(op_apply(&op_integer_conv, &(op_call){&p, operands, 4, &out, 1}, &err));
    assert_memory_equal(out.data, operands[2].data, tensor_bytes(&out));
    tensor_release(&out);
    free_all();
}

static void read_weights(const void *weights, size_t output, size_t first, size_t count, float *out)
{
    (void)weights;
    for (size_t i = 0; i < count; i++)
        out[i] = (float)((output * 7 + first + i) % 13);
}

static void forget_nothing(const void *weights, size_t first, size_t count)
{
    (void)weights, (void)first, (void)count;
}

TEST(streamed_products_agree)
{
    for (size_t outputs = 5; outputs < 100; outputs += 14) {
        streamed_product p = {7,
                              300,
                              outputs,
                              small_floats(7 * 300),
                              small_floats(outputs),
                              .read = read_weights,
                              .slab = STREAMED_OUTPUTS,
                              .forget = forget_nothing};
        float *results[2];
        for (int side = 0; side < 2; side++) {
            use(side);
            p.out = results[side] = room(p.rows * outputs * sizeof(float));
            assert_ok(multiply_streamed(&p, NULL, &err));
        }
        assert_memory_equal(results[0], results[1], p.rows * outputs * sizeof(float));
        free_all();
    }
}

TEST(error_sums_of_every_length_agree)
{
    static const dtype TYPES[] = {DTYPE_FLOAT32, DTYPE_INT8, DTYPE_UINT8};
    for (size_t round = 0; round < 3 * 100; round++) {
        size_t count = 1 + round / 3, columns = (count + 2) / 3;
        dtype type = TYPES[round % 3];
        const float *expected = drawn(DTYPE_FLOAT32, count, 1, 19);
        real_array actual = {drawn_tensor(type, (shape){1, {(dim)count}}).data, type, .scale = 1,
                             .zero = 3};
        piece_errors found[2];
        float *differences[2];
        double *energies[2];
        for (int side = 0; side < 2; side++) {
            use(side);
            const error_loops cpu = CPU_CHOOSE_WIDEST(error_loops);
            cpu.sum_piece(expected, &actual, count, differences[side] = room(count * sizeof(float)),
                          &found[side]);
            energies[side] = memset(room(columns * sizeof(double)), 0, columns * sizeof(double));
            cpu.add_squares(expected, count / columns, columns, energies[side]);
        }
        assert_memory_equal(&found[0], &found[1], sizeof found[0]);
        assert_memory_equal(differences[0], differences[1], count * sizeof(float));
        assert_memory_equal(energies[0], energies[1], columns * sizeof(double));
        free_all();
    }
}

#ifdef NNPROBE_HAS_AVX2
TEST(a_set_needs_all_its_instructions_and_the_system_s_support)
{
    enum { WIDE = CPU_AVX512 | CPU_AVX512_VNNI, ALL = CPU_AVX2 | CPU_AVX_VNNI | WIDE };
    /* Which features go with each bit of each word of the report. */
    static const unsigned LOST[5][32] = {
        {[12] = ALL, [27] = ALL, [28] = ALL, [29] = ALL},
        {[5] = ALL, [16] = WIDE, [17] = WIDE, [30] = WIDE, [31] = WIDE},
        {[11] = CPU_AVX512_VNNI},
        {[4] = CPU_AVX_VNNI},
        {[1] = ALL, [2] = ALL, [5] = WIDE, [6] = WIDE, [7] = WIDE}};
    for (size_t i = 0; i < 5 * 32; i++) {
        uint32_t w[] = {~0U, ~0U, ~0U, ~0U, ~0U};
        w[i / 32] ^= 1U << i % 32;
        assert_int_equal(x86_features(&(x86_report){w[0], w[1], w[2], w[3], w[4]}),
                         ALL & ~LOST[i / 32][i % 32]);
    }
}
#endif

static bool may_run(unsigned set)
{
    cpu_allow(set);
    for (unsigned feature = 1; feature <= set; feature *= 2)
        if (set & feature && !cpu_has(feature))
            return false;
    return true;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strips_of_every_height_agree),
        cmocka_unit_test(depthwise_loops_of_every_width_agree),
        cmocka_unit_test(sums_become_the_same_bytes),
        cmocka_unit_test(whole_layers_agree),
        cmocka_unit_test(the_largest_products_of_small_weights_are_exact),
        cmocka_unit_test(a_product_without_depth_is_its_bias),
        cmocka_unit_test(streamed_products_agree),
        cmocka_unit_test(error_sums_of_every_length_agree),
    };
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(SETS); i++) {
        if (!may_run(tested_set = SETS[i]))
            continue;
        print_message("With the features %#x:\n", tested_set);
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
#ifdef NNPROBE_HAS_AVX2
    const struct CMUnitTest detection[] = {
        cmocka_unit_test(a_set_needs_all_its_instructions_and_the_system_s_support)};
    failures += cmocka_run_group_tests(detection, NULL, NULL);
#endif
    return failures;
}
