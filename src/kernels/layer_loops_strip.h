/* Part of layer_loops_body.h: matrix products, a tile of up to TILE_ROWS rows at a time. */

/* One loop serves both kinds of tile, and the compiler drops the pair that it does not use. */
typedef struct row_sums {
    float_lanes real_left, real_right;
    word_lanes left, right;
} row_sums;

static ALWAYS_INLINE row_sums load_lanes(const char *at)
{
    const float_lanes *reals = (const float_lanes *)at;
    return (row_sums){reals[0], reals[1], ((const word_lanes *)at)[0], ((const word_lanes *)at)[1]};
}

static ALWAYS_INLINE row_sums add_cell(bool is_float, row_sums sums, const char *cell,
                                       row_sums weights)
{
    if (is_float) {
        float_lanes x = SPLAT(*(const float *)cell);
        sums.real_left = multiply_add(x, weights.real_left, sums.real_left);
        sums.real_right = multiply_add(x, weights.real_right, sums.real_right);
        return sums;
    }
    uint32_t pair;
    memcpy(&pair, cell, sizeof pair);
    sums.left = add_pair_products(sums.left, pair + (word_lanes){0}, weights.left);
    sums.right = add_pair_products(sums.right, pair + (word_lanes){0}, weights.right);
    return sums;
}

/* Integers begin at their start. Floats get it last, which keeps their rounding error small. */
static ALWAYS_INLINE row_sums begin_row(bool is_float, const strip *s, size_t row)
{
    return is_float ? (row_sums){{0}} : load_lanes(s->start + row * s->start_stride);
}

static ALWAYS_INLINE void store_row(bool is_float, const strip *s, size_t row, row_sums sums)
{
    char *out = s->out + row * s->out_stride;
    if (is_float) {
        row_sums start = load_lanes(s->start + row * s->start_stride);
        ((float_lanes *)out)[0] = bounded(start.real_left + sums.real_left, s->bounds);
        ((float_lanes *)out)[1] = bounded(start.real_right + sums.real_right, s->bounds);
    } else {
        ((word_lanes *)out)[0] = sums.left;
        ((word_lanes *)out)[1] = sums.right;
    }
}

/* Each row's sums have a name, because compilers keep an array of them in memory. */
#define EACH_ROW(action) action(0) action(1) action(2) action(3) action(4) action(5)
#define DECLARE_ROW(r)                                  \
    const char *row##r = s->rows[(r) < rows ? (r) : 0]; \
    row_sums sums##r = begin_row(is_float, s, (r) < rows ? (r) : 0);
#define ADD_TO_ROW(r) \
    if ((r) < rows)   \
        sums##r = add_cell(is_float, sums##r, row##r + offset, weights);
#define STORE_ROW(r) \
    if ((r) < rows)  \
        store_row(is_float, &copy, r, sums##r);

#define EACH_STEP                                                                \
    for (const size_t *at = s->offsets, *end = at + s->depth; at != end; at++) { \
        size_t offset = *at;                                                     \
        row_sums weights = load_lanes(panel);                                    \
        panel += STEP_BYTES;                                                     \
        __builtin_prefetch(ahead, 0, 2);                                         \
        ahead += ahead_step;                                                     \
        EACH_ROW(ADD_TO_ROW)                                                     \
    }

/* Takes `rows` rows off the strip. */
static ALWAYS_INLINE void multiply_tile(bool is_float, size_t rows, size_t ahead_step, strip *s)
{
    EACH_ROW(DECLARE_ROW)
    const char *panel = s->panel, *ahead = s->ahead;
    /* Unrolling speeds the integer loop up, but makes GCC spill the float one's sums. */
    if (is_float) { /* NOLINT(bugprone-branch-clone) */
        EACH_STEP
    } else {
#pragma GCC unroll 2
        EACH_STEP
    }
    /* Read only now, so that the bounds take no registers in the loop. */
    __asm__("" : "+m"(*s));
    const strip copy = *s;
    EACH_ROW(STORE_ROW)
    s->ahead = ahead;
    s->rows += rows;
    s->row_count -= rows;
    s->start += rows * copy.start_stride;
    s->out += rows * copy.out_stride;
}

/* A tile of few rows waits for its own sums, so the last ones share out what is left. */
static ALWAYS_INLINE void multiply_strip(bool is_float, strip s)
{
    enum { SHORT = TILE_ROWS - 2 };
    size_t ahead_step = STEP_BYTES / (round_up(s.row_count, TILE_ROWS) / TILE_ROWS);
    while (s.row_count >= TILE_ROWS + SHORT || s.row_count == TILE_ROWS)
        multiply_tile(is_float, TILE_ROWS, ahead_step, &s);
    while (s.row_count > 0) {
        switch (s.row_count > TILE_ROWS ? SHORT : s.row_count) {
        case 1: multiply_tile(is_float, 1, ahead_step, &s); break;
        case 2: multiply_tile(is_float, 2, ahead_step, &s); break;
        case 3: multiply_tile(is_float, 3, ahead_step, &s); break;
        case 4: multiply_tile(is_float, 4, ahead_step, &s); break;
        default: multiply_tile(is_float, 5, ahead_step, &s); break;
        }
    }
}

/* A tile is two vectors wide, which may be half a panel. */
static ALWAYS_INLINE void multiply_columns(bool is_float, const strip *whole)
{
    for (size_t at = 0; at < STEP_BYTES; at += 2 * sizeof(float_lanes)) {
        strip part = *whole;
        part.panel += at;
        part.start += at;
        part.out += at;
        multiply_strip(is_float, part);
    }
}

static void float_strip(const strip *s)
{
    multiply_columns(true, s);
}

static void integer_strip(const strip *s)
{
    multiply_columns(false, s);
}
