/* Part of the layer loops: matrix products, a tile of up to TILE_ROWS rows at a time. The including
 * file first defines add_pair_products, and ADD_BYTE_PRODUCTS if it can. */

typedef enum cell_kind { FLOAT_CELLS, PAIR_CELLS, BYTE_CELLS } cell_kind;

/* A tile is two vectors wide. If a panel is only one, the right one is its twin's, or is left out.
 */
typedef struct tile_kind {
    cell_kind cells;
    bool has_right;
} tile_kind;

#define PANEL_IS_ONE_VECTOR (sizeof(float_lanes) == STEP_BYTES)
#define TO_RIGHT(s, part) \
    (!kind.has_right ? 0 : PANEL_IS_ONE_VECTOR ? (s)->twin.part : sizeof(float_lanes))

/* One loop serves every kind of tile, and the compiler drops the sums that are not stored. */
typedef struct row_sums {
    float_lanes real_left, real_right;
    word_lanes left, right;
} row_sums;

static ALWAYS_INLINE row_sums load_lanes(const char *at, size_t to_right)
{
    return (row_sums){*(const float_lanes *)at, *(const float_lanes *)(at + to_right),
                      *(const word_lanes *)at, *(const word_lanes *)(at + to_right)};
}

static ALWAYS_INLINE word_lanes add_products(cell_kind cells, word_lanes sums, const char *cell,
                                             word_lanes weights)
{
#ifdef ADD_BYTE_PRODUCTS
    if (cells == BYTE_CELLS)
        return ADD_BYTE_PRODUCTS(sums, cell, weights);
#endif
    (void)cells;
    return add_pair_products(sums, word_in_lanes(cell), weights);
}

static ALWAYS_INLINE row_sums add_cell(cell_kind cells, row_sums sums, const char *cell,
                                       row_sums weights)
{
    if (cells == FLOAT_CELLS) {
        float_lanes x = SPLAT(*(const float *)cell);
        sums.real_left = multiply_add(x, weights.real_left, sums.real_left);
        sums.real_right = multiply_add(x, weights.real_right, sums.real_right);
        return sums;
    }
    sums.left = add_products(cells, sums.left, cell, weights.left);
    sums.right = add_products(cells, sums.right, cell, weights.right);
    return sums;
}

static ALWAYS_INLINE row_sums start_of(tile_kind kind, const strip *s, size_t row)
{
    return load_lanes(s->start + row * s->start_stride, TO_RIGHT(s, start));
}

/* Integers begin at their start. Floats get it last, which keeps their rounding error small. */
static ALWAYS_INLINE row_sums begin_row(tile_kind kind, const strip *s, size_t row)
{
    return kind.cells == FLOAT_CELLS ? (row_sums){{0}} : start_of(kind, s, row);
}

static ALWAYS_INLINE void store_row(tile_kind kind, const strip *s, size_t row, row_sums sums)
{
    char *out = s->out + row * s->out_stride;
    if (kind.cells == FLOAT_CELLS) {
        row_sums start = start_of(kind, s, row);
        sums.left = (word_lanes)bounded(start.real_left + sums.real_left, s->bounds);
        sums.right = (word_lanes)bounded(start.real_right + sums.real_right, s->bounds);
    }
    *(word_lanes *)out = sums.left;
    if (kind.has_right)
        *(word_lanes *)(out + TO_RIGHT(s, out)) = sums.right;
}

/* Each row's sums have a name, because compilers keep an array of them in memory. */
#define EACH_ROW(action) action(0) action(1) action(2) action(3) action(4) action(5)
#define DECLARE_ROW(r)                                  \
    const char *row##r = s->rows[(r) < rows ? (r) : 0]; \
    row_sums sums##r = begin_row(kind, s, (r) < rows ? (r) : 0);
#define ADD_TO_ROW(r) \
    if ((r) < rows)   \
        sums##r = add_cell(kind.cells, sums##r, row##r + offset, weights);
#define STORE_ROW(r) \
    if ((r) < rows)  \
        store_row(kind, &copy, r, sums##r);

#define EACH_STEP                                                                \
    for (const size_t *at = s->offsets, *end = at + s->depth; at != end; at++) { \
        size_t offset = *at;                                                     \
        row_sums weights = load_lanes(panel, to_right);                          \
        panel += STEP_BYTES;                                                     \
        __builtin_prefetch(ahead, 0, 2);                                         \
        if (PANEL_IS_ONE_VECTOR && kind.has_right)                               \
            __builtin_prefetch(ahead + to_right, 0, 2);                          \
        ahead += ahead_step;                                                     \
        EACH_ROW(ADD_TO_ROW)                                                     \
    }

/* Takes `rows` rows off the strip. */
static ALWAYS_INLINE void multiply_tile(tile_kind kind, size_t rows, size_t ahead_step, strip *s)
{
    EACH_ROW(DECLARE_ROW)
    const char *panel = s->panel, *ahead = s->ahead;
    size_t to_right = TO_RIGHT(s, panel);
    /* Unrolling speeds the integer loop up, but makes GCC spill the float one's sums. */
    if (kind.cells == FLOAT_CELLS) { /* NOLINT(bugprone-branch-clone) */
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
static ALWAYS_INLINE void multiply_strip(tile_kind kind, strip s)
{
    enum { SHORT = TILE_ROWS - 2 };
    size_t ahead_step = STEP_BYTES / (round_up(s.row_count, TILE_ROWS) / TILE_ROWS);
    while (s.row_count >= TILE_ROWS + SHORT || s.row_count == TILE_ROWS)
        multiply_tile(kind, TILE_ROWS, ahead_step, &s);
    while (s.row_count > 0) {
        switch (s.row_count > TILE_ROWS ? SHORT : s.row_count) {
        case 1: multiply_tile(kind, 1, ahead_step, &s); break;
        case 2: multiply_tile(kind, 2, ahead_step, &s); break;
        case 3: multiply_tile(kind, 3, ahead_step, &s); break;
        case 4: multiply_tile(kind, 4, ahead_step, &s); break;
        default: multiply_tile(kind, 5, ahead_step, &s); break;
        }
    }
}

static ALWAYS_INLINE void multiply_columns(cell_kind cells, const strip *whole)
{
    if (PANEL_IS_ONE_VECTOR && !whole->has_twin) {
        multiply_strip((tile_kind){cells, false}, *whole);
        return;
    }
    for (size_t at = 0; at < STEP_BYTES; at += 2 * sizeof(float_lanes)) {
        strip part = *whole;
        part.panel += at;
        part.start += at;
        part.out += at;
        multiply_strip((tile_kind){cells, true}, part);
    }
}

static inline void float_strip(const strip *s)
{
    multiply_columns(FLOAT_CELLS, s);
}

static inline void integer_strip(const strip *s)
{
    multiply_columns(PAIR_CELLS, s);
}

#ifdef ADD_BYTE_PRODUCTS
static void byte_strip(const strip *s)
{
    multiply_columns(BYTE_CELLS, s);
}
#endif
