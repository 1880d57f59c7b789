/* The innermost loops of convolutions and fully connected layers, in one table per instruction
 * set. Integer results are the same in every table. */
#ifndef KERNELS_LAYER_LOOPS_H
#define KERNELS_LAYER_LOOPS_H

#include <math.h>

#include "kernels/loops.h"

/* A cell is what one step of a dot product takes from each side: a float, two int16, or four
 * bytes. */
enum { TILE_ROWS = 6, TILE_COLUMNS = 16, CELL_BYTES = 4, STEP_BYTES = TILE_COLUMNS * CELL_BYTES };

/* What float results are clamped to. NaN stays NaN. */
typedef struct float_bounds {
    float low, high;
} float_bounds;

#define NO_BOUNDS ((float_bounds){-INFINITY, INFINITY})

/* out[r][c] = start[r][c] + the sum over k of (the cell at rows[r] + offsets[k]) * panel[k][c].
 * Offsets and strides count bytes. `start` may be `out`. */
typedef struct strip {
    const char *const *rows;
    size_t row_count; /* At least 1. */
    const size_t *offsets;
    size_t depth;
    const char *panel;
    const char *start;
    char *out;
    size_t start_stride, out_stride;
    /* The panel that is needed next, to be brought into the cache a little with each step. */
    const char *ahead;
    float_bounds bounds;
    /* A second panel for the same rows, if the loop takes twins: how far after the first's its
     * `panel`, `start` and `out` lie. */
    bool has_twin;
    struct {
        size_t panel, start, out;
    } twin;
} strip;

typedef void strip_loop(const strip *s);

/* Positions that a depthwise loop takes at once. They share each weight, and do not wait for each
 * other's sums. */
enum { DEPTHWISE_POSITIONS = 4 };

/* Windows whose channels each have their own filter. */
typedef struct depthwise_block {
    /* Where each tap's channels start, as [tap][DEPTHWISE_POSITIONS]. */
    const void *const *cells;
    size_t taps, channels;
    const void *weights, *bias;
    void *out[DEPTHWISE_POSITIONS]; /* May repeat, for positions that have the same cells. */
    float_bounds bounds;
} depthwise_block;

typedef void depthwise_loop(const depthwise_block *b);

/* TILE_COLUMNS channels' multipliers. Channel c gives (sum * mantissa + rounding) >> (32 + shift),
 * and has rescale_entry(c) of the 64-bit arrays. */
typedef struct rescale_panel {
    int64_t mantissas[TILE_COLUMNS], roundings[TILE_COLUMNS];
    int32_t shifts[TILE_COLUMNS];
} rescale_panel;

/* The even channels come first. */
static inline size_t rescale_entry(size_t column)
{
    return column % 2 * (TILE_COLUMNS / 2) + column / 2;
}

typedef struct byte_rescaling {
    const rescale_panel *panels;
    bool ties_away; /* Then 2^31 comes off the rounding of a negative sum. */
    int32_t zero, low, high;
} byte_rescaling;

/* Strides count elements. A row of sums can be read up to a multiple of TILE_COLUMNS. */
typedef struct sum_rows {
    const int32_t *sums;
    size_t stride, rows, columns;
    void *out;
    size_t out_stride;
} sum_rows;

/* Winograd's method makes 2x2 results of a 3x3 filter from a patch of 4x4 cells. Its sizes and
 * strides count bytes. */
enum {
    FILTER_SIDE = 3,
    FILTER_TAPS = FILTER_SIDE * FILTER_SIDE,
    PATCH_SIDE = 4,
    PATCH_CELLS = PATCH_SIDE * PATCH_SIDE,
    MOST_FILTER_STEPS = 64,
    /* With a spare line, so that the cells do not compete for one place in the cache. */
    FILTER_CELL_STRIDE = (MOST_FILTER_STEPS + 1) * STEP_BYTES
};

/* Some steps of each of a patch's pixels. They are read and written up to a multiple of
 * STEP_BYTES. */
typedef struct image_patch {
    const char *first;
    size_t depth, row_size, pixel_size;
} image_patch;

/* Some steps of each tap of a panel. */
typedef struct filter_steps {
    const char *first;
    size_t depth, tap_stride, step_stride;
} filter_steps;

/* The sums for `height` by `width` results, as [cell][patch][column]. */
typedef struct patch_sums {
    const char *sums;
    size_t cell_stride, height, width;
    const void *bias;
    float_bounds bounds;
} patch_sums;

typedef struct winograd_loops {
    void (*transform_patch)(const image_patch *in, char *out, size_t cell_stride);
    /* Gives [cell][step][column]. */
    void (*transform_filters)(const filter_steps *in, char *out);
    /* Gives [y][x][column]. False if a float sum is not finite. */
    bool (*restore_patches)(const patch_sums *in, char *out);
} winograd_loops;

/* Two products of such weights with unsigned bytes add up within int16. onnxruntime's reduce_range
 * makes them for that reason. */
enum { SMALL_WEIGHT = 64 };

typedef struct layer_loops {
    strip_loop *float_strip;
    strip_loop *integer_strip; /* Its int32 sums wrap. */
    /* Likewise for signed bytes of weights, with inputs that are signed or not as the next says.
     * NULL without an instruction that sums their products exactly. */
    strip_loop *byte_strip;
    bool takes_signed_bytes;
    bool needs_small_weights; /* It is exact only for those within SMALL_WEIGHT of 0. */
    bool takes_twins;         /* Those three do if a panel is one vector, since a tile is two. */
    /* Weights are [tap][channel]. */
    depthwise_loop *depthwise_floats;
    /* From int16 to int32, with an even number of taps and whole panels of channels. Weights are
     * in the order of depthwise_weight_index. */
    depthwise_loop *depthwise_integers;
    /* For an image of one channel. */
    void (*depthwise_plane)(const window_row *row, const float *in, const float *weights,
                            float bias, float_bounds bounds, float *out);
    void (*sums_to_bytes)(const sum_rows *block, const byte_rescaling *how);
    /* sum * scale + offset, by column. Both may put each row of results where its sums were. */
    void (*sums_to_floats)(const sum_rows *block, const float *scales, const float *offsets);
    winograd_loops winograd_floats, winograd_integers;
    /* For one row of inputs, with weights that may be unaligned. The second does
     * out[c] += the sum over k of x[k] * weights[k * stride + c]. */
    float (*dot)(const float *x, const void *weights, size_t depth);
    void (*add_weighted_rows)(const float *x, size_t depth, const void *weights, size_t stride,
                              float *out, size_t count);
} layer_loops;

extern const layer_loops layer_loops_portable, layer_loops_avx2;

/* The fastest of each loop that may run. */
layer_loops layer_loops_for_cpu(void);
/* Each replaces the loops that its instructions make faster. */
void layer_loops_use_avxvnni(layer_loops *table);
void layer_loops_use_avx512(layer_loops *table);
void layer_loops_use_avx512vnni(layer_loops *table);
void layer_loops_use_armdot(layer_loops *table);

/* By panel, then by pair of taps. A pair's channels go 0-3, 8-11, 4-7, 12-15, which is the order in
 * which AVX2 interleaves two vectors. */
static inline size_t depthwise_weight_index(size_t taps, size_t tap, size_t channel)
{
    size_t c = channel % TILE_COLUMNS, place = (c & 3) | (c & 4) << 1 | (c & 8) >> 1;
    return (channel - c) * taps + (tap / 2 * TILE_COLUMNS + place) * 2 + tap % 2;
}

#endif
