/* Part of layer_loops_body.h: Winograd's transforms. All number types take the same steps, so they
 * are written once, for lanes of words. */

enum { LANE_BYTES = sizeof(word_lanes) };

typedef enum lane_type { OF_FLOATS, OF_INT16, OF_INT32 } lane_type;

static ALWAYS_INLINE word_lanes plus(lane_type type, word_lanes a, word_lanes b)
{
    switch (type) {
    case OF_FLOATS: return (word_lanes)((float_lanes)a + (float_lanes)b);
    case OF_INT16: return (word_lanes)((short_lanes)a + (short_lanes)b);
    default: return a + b;
    }
}

static ALWAYS_INLINE word_lanes minus(lane_type type, word_lanes a, word_lanes b)
{
    switch (type) {
    case OF_FLOATS: return (word_lanes)((float_lanes)a - (float_lanes)b);
    case OF_INT16: return (word_lanes)((short_lanes)a - (short_lanes)b);
    default: return a - b;
    }
}

/* A row or a column of a patch. Its cells have names, because compilers keep an array in memory. */
typedef struct line {
    word_lanes a, b, c, d;
} line;

static ALWAYS_INLINE word_lanes lanes_at(const char *at)
{
    return *(const word_lanes *)at;
}

static ALWAYS_INLINE line load_line(const char *in, size_t stride)
{
    return (line){lanes_at(in), lanes_at(in + stride), lanes_at(in + 2 * stride),
                  lanes_at(in + 3 * stride)};
}

static ALWAYS_INLINE void store_line(line x, char *out, size_t stride)
{
    *(word_lanes *)out = x.a;
    *(word_lanes *)(out + stride) = x.b;
    *(word_lanes *)(out + 2 * stride) = x.c;
    *(word_lanes *)(out + 3 * stride) = x.d;
}

static ALWAYS_INLINE line transformed(lane_type type, line x)
{
    return (line){minus(type, x.a, x.c), plus(type, x.b, x.c), minus(type, x.c, x.b),
                  minus(type, x.b, x.d)};
}

static ALWAYS_INLINE void transform_patch(lane_type type, image_patch in, char *out,
                                          size_t cell_stride)
{
#define COLUMN(x) transformed(type, load_line(in.first + at + (x)*in.pixel_size, in.row_size))
#define STORE_CELLS(y, cell)                                                  \
    store_line(transformed(type, (line){x0.cell, x1.cell, x2.cell, x3.cell}), \
               out + at + cell_stride * PATCH_SIDE * (y), cell_stride);
    for (size_t at = 0; at < in.depth * CELL_BYTES; at += LANE_BYTES) {
        line x0 = COLUMN(0), x1 = COLUMN(1), x2 = COLUMN(2), x3 = COLUMN(3);
        STORE_CELLS(0, a) STORE_CELLS(1, b) STORE_CELLS(2, c) STORE_CELLS(3, d)
    }
#undef COLUMN
#undef STORE_CELLS
}

/* Three taps become four cells. The outer ones are left at half their size: see `restored`. */
static ALWAYS_INLINE line spread(lane_type type, word_lanes a, word_lanes b, word_lanes c)
{
    word_lanes ends = plus(type, a, c);
    return (line){a, plus(type, ends, b), minus(type, ends, b), c};
}

static ALWAYS_INLINE void transform_filters(lane_type type, filter_steps in, char *out)
{
#define TAP(y, x) lanes_at(in.first + at + (FILTER_SIDE * (y) + (x)) * in.tap_stride)
#define COLUMN(x) spread(type, TAP(0, x), TAP(1, x), TAP(2, x))
#define STORE_CELLS(y, cell)                            \
    store_line(spread(type, x0.cell, x1.cell, x2.cell), \
               out + at + (size_t)FILTER_CELL_STRIDE * PATCH_SIDE * (y), FILTER_CELL_STRIDE);
    for (size_t k = 0; k < in.depth; k++, in.first += in.step_stride, out += STEP_BYTES) {
        for (size_t at = 0; at < STEP_BYTES; at += LANE_BYTES) {
            line x0 = COLUMN(0), x1 = COLUMN(1), x2 = COLUMN(2);
            STORE_CELLS(0, a) STORE_CELLS(1, b) STORE_CELLS(2, c) STORE_CELLS(3, d)
        }
    }
#undef TAP
#undef COLUMN
#undef STORE_CELLS
}

/* Twice the line's two results. */
static ALWAYS_INLINE line restored(lane_type type, line x)
{
    return (line){plus(type, plus(type, x.b, x.c), plus(type, x.a, x.a)),
                  minus(type, minus(type, x.b, x.c), plus(type, x.d, x.d))};
}

static ALWAYS_INLINE word_lanes finished(lane_type type, word_lanes fourfold, word_lanes bias,
                                         float_bounds bounds)
{
    if (type == OF_FLOATS)
        return (word_lanes)bounded((float_lanes)fourfold * 0.25F + (float_lanes)bias, bounds);
    return (word_lanes)((signed_lanes)fourfold >> 2) + bias;
}

static ALWAYS_INLINE bool restore_patches(lane_type type, patch_sums in, char *out)
{
#define ROW(y) \
    restored(type, load_line(in.sums + at + in.cell_stride * PATCH_SIDE * (y), in.cell_stride))
#define STORE(fourfold, down, across)                                                       \
    if (type == OF_FLOATS)                                                                  \
        zeros += 0 * (float_lanes)(fourfold);                                               \
    if (y + (down) < in.height && x + (across) < in.width)                                  \
        *(word_lanes *)(out + ((y + (down)) * in.width + x + (across)) * STEP_BYTES + at) = \
            finished(type, fourfold, lanes_at((const char *)in.bias + at), in.bounds);
    float_lanes zeros = {0}; /* Zero times what is not finite is NaN. */
    for (size_t y = 0; y < in.height; y += 2) {
        for (size_t x = 0; x < in.width; x += 2, in.sums += STEP_BYTES) {
            for (size_t at = 0; at < STEP_BYTES; at += LANE_BYTES) {
                line y0 = ROW(0), y1 = ROW(1), y2 = ROW(2), y3 = ROW(3);
                line left = restored(type, (line){y0.a, y1.a, y2.a, y3.a});
                line right = restored(type, (line){y0.b, y1.b, y2.b, y3.b});
                STORE(left.a, 0, 0) STORE(right.a, 0, 1) STORE(left.b, 1, 0) STORE(right.b, 1, 1)
            }
        }
    }
#undef ROW
#undef STORE
    bool is_finite = true;
    for (size_t lane = 0; lane < LANES; lane++)
        is_finite &= zeros[lane] == 0;
    return is_finite;
}

#define DEFINE_WINOGRAD_LOOPS(name, operands, sums)                                            \
    static void transform_##name##_patch(const image_patch *in, char *out, size_t cell_stride) \
    {                                                                                          \
        transform_patch(operands, *in, out, cell_stride);                                      \
    }                                                                                          \
    static void transform_##name##_filters(const filter_steps *in, char *out)                  \
    {                                                                                          \
        transform_filters(operands, *in, out);                                                 \
    }                                                                                          \
    static bool restore_##name##_patches(const patch_sums *in, char *out)                      \
    {                                                                                          \
        return restore_patches(sums, *in, out);                                                \
    }

DEFINE_WINOGRAD_LOOPS(float, OF_FLOATS, OF_FLOATS)
DEFINE_WINOGRAD_LOOPS(integer, OF_INT16, OF_INT32)
