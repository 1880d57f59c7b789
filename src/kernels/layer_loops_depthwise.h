/* Part of layer_loops_body.h: depthwise convolution. */

/* Each position's sums have a name, because compilers keep an array of them in memory. */
#define EACH_POSITION(action) action(0) action(1) action(2) action(3)

#ifdef NNPROBE_AVX512_KERNEL
#define NARROWER_FLOATS layer_loops_avx2.depthwise_floats
#else
#define NARROWER_FLOATS depthwise_few_floats

static void depthwise_few_floats(const depthwise_block *b)
{
    const float *weights = b->weights;
    for (size_t p = 0; p < DEPTHWISE_POSITIONS; p++) {
        for (size_t c = 0; c < b->channels; c++) {
            float sum = ((const float *)b->bias)[c];
            for (size_t t = 0; t < b->taps; t++)
                sum += ((const float *)b->cells[t * DEPTHWISE_POSITIONS + p])[c] *
                       weights[t * b->channels + c];
            ((float *)b->out[p])[c] = clamp_float(sum, b->bounds.low, b->bounds.high);
        }
    }
}
#endif

/* For two vectors of channels, which may overlap. */
static ALWAYS_INLINE void depthwise_float_lanes(const depthwise_block *b, size_t left, size_t right)
{
#define LANES_AT(base, channel) (*(const float_lanes *)((const float *)(base) + (channel)))
#define DECLARE(p) \
    float_lanes left##p = LANES_AT(b->bias, left), right##p = LANES_AT(b->bias, right);
#define ADD_TAP(p)                                                           \
    left##p = multiply_add(LANES_AT(cells[p], left), left_weights, left##p); \
    right##p = multiply_add(LANES_AT(cells[p], right), right_weights, right##p);
#define STORE(p)                                                               \
    *(float_lanes *)((float *)b->out[p] + left) = bounded(left##p, b->bounds); \
    *(float_lanes *)((float *)b->out[p] + right) = bounded(right##p, b->bounds);
    EACH_POSITION(DECLARE)
    const void *const *cells = b->cells;
    const float *weights = b->weights;
    for (size_t t = 0; t < b->taps; t++, cells += DEPTHWISE_POSITIONS, weights += b->channels) {
        float_lanes left_weights = LANES_AT(weights, left),
                    right_weights = LANES_AT(weights, right);
        EACH_POSITION(ADD_TAP)
    }
    EACH_POSITION(STORE)
#undef LANES_AT
#undef DECLARE
#undef ADD_TAP
#undef STORE
}

/* The last lanes step back and overlap those before. */
static inline void depthwise_floats(const depthwise_block *block)
{
    const depthwise_block b = *block;
    if (b.channels < LANES) {
        NARROWER_FLOATS(block);
        return;
    }
    size_t c = 0, last = b.channels - LANES;
    for (; c + LANES <= last; c += 2 * LANES)
        depthwise_float_lanes(&b, c, c + LANES);
    if (c < b.channels)
        depthwise_float_lanes(&b, min_size(c, last), last);
}

/* In the weights of one pair of taps. */
enum { PANEL_VECTORS = TILE_COLUMNS / LANES };

/* These two put weights and biases in the order of interleave_taps. */
#ifdef NNPROBE_AVX512_KERNEL
static ALWAYS_INLINE void load_tap_weights(const word_lanes *at, size_t taps, word_lanes out[2])
{
    word_lanes first_panel = at[0], second_panel = at[taps / 2];
    out[0] = PICK_QUADS(first_panel, second_panel, 0, 1, 4, 5);
    out[1] = PICK_QUADS(first_panel, second_panel, 2, 3, 6, 7);
}

static ALWAYS_INLINE void load_biases(const word_lanes *at, word_lanes out[2])
{
    out[0] = PICK_QUADS(at[0], at[1], 0, 2, 4, 6);
    out[1] = PICK_QUADS(at[0], at[1], 1, 3, 5, 7);
}
#else
static ALWAYS_INLINE void load_tap_weights(const word_lanes *at, size_t taps, word_lanes out[2])
{
    (void)taps;
    out[0] = at[0];
    out[1] = at[PANEL_VECTORS / 2];
}

static ALWAYS_INLINE void load_biases(const word_lanes *at, word_lanes out[2])
{
    order_channels(at[0], at[1], out);
}
#endif

/* Where a vector takes two panels, an odd last one steps back and overlaps the one before. */
static inline void depthwise_integers(const depthwise_block *block)
{
#ifdef NNPROBE_AVX512_KERNEL
    if (block->channels < SHORT_LANES) {
        layer_loops_avx2.depthwise_integers(block);
        return;
    }
#endif
#define DECLARE(p) word_lanes left##p = bias[0], right##p = bias[1];
#define ADD_TAPS(p)                                                                \
    interleave_taps((const int16_t *)cells[p] + c,                                 \
                    (const int16_t *)cells[DEPTHWISE_POSITIONS + (p)] + c, pairs); \
    left##p = add_pair_products(left##p, pairs[0], factors[0]);                    \
    right##p = add_pair_products(right##p, pairs[1], factors[1]);
#define STORE(p) order_channels(left##p, right##p, (word_lanes *)((int32_t *)b.out[p] + c));
    const depthwise_block b = *block;
    for (size_t first = 0; first < b.channels; first += SHORT_LANES) {
        size_t c = min_size(first, b.channels - SHORT_LANES);
        const word_lanes *weights =
            (const word_lanes *)((const int16_t *)b.weights + depthwise_weight_index(b.taps, 0, c));
        word_lanes bias[2], factors[2], pairs[2] = {{0}};
        load_biases((const word_lanes *)((const int32_t *)b.bias + c), bias);
        EACH_POSITION(DECLARE)
        const void *const *cells = b.cells;
        for (size_t t = 0; t < b.taps;
             t += 2, cells += 2 * DEPTHWISE_POSITIONS, weights += PANEL_VECTORS) {
            load_tap_weights(weights, b.taps, factors);
            EACH_POSITION(ADD_TAPS)
        }
        EACH_POSITION(STORE)
    }
#undef DECLARE
#undef ADD_TAPS
#undef STORE
}

/* With neighbouring positions in the lanes, of several vectors that share each tap's weight. */
static ALWAYS_INLINE void depthwise_vectors(size_t count, const window_row *row, size_t step,
                                            const float *in, const float *weights, float bias,
                                            float_bounds bounds, float *out)
{
#define DECLARE(p) float_lanes sums##p = SPLAT(bias);
#define ADD_TAP(p)   \
    if ((p) < count) \
        sums##p += LOAD_STEPPED(tap + step * LANES * (p), step) * weights[t];
#define STORE(p)     \
    if ((p) < count) \
        ((float_lanes *)out)[p] = bounded(IN_ORDER(sums##p, step), bounds);
    EACH_POSITION(DECLARE)
    for (size_t t = 0; t < row->taps; t++) {
        const float *tap = in + row->tap_offsets[t];
        EACH_POSITION(ADD_TAP)
    }
    EACH_POSITION(STORE)
#undef DECLARE
#undef ADD_TAP
#undef STORE
}

/* The last vectors step back and overlap those before. */
static ALWAYS_INLINE void depthwise_along_row(window_row row, size_t step, const float *in,
                                              const float *weights, float bias, float_bounds bounds,
                                              float *out)
{
    enum { MANY = DEPTHWISE_POSITIONS * LANES };
    for (size_t first = 0; first < row.width;) {
        bool takes_many = row.width >= MANY && row.width - first > LANES;
        size_t length = takes_many ? MANY : LANES, x = min_size(first, row.width - length);
        if (takes_many)
            depthwise_vectors(DEPTHWISE_POSITIONS, &row, step, in + x * step, weights, bias, bounds,
                              out + x);
        else
            depthwise_vectors(1, &row, step, in + x * step, weights, bias, bounds, out + x);
        first += length;
    }
}

static inline void depthwise_plane(const window_row *row, const float *in, const float *weights,
                                   float bias, float_bounds bounds, float *out)
{
    if (row->width >= LANES && row->step == 1) {
        depthwise_along_row(*row, 1, in, weights, bias, bounds, out);
    } else if (row->width >= LANES && row->step == 2) {
        depthwise_along_row(*row, 2, in, weights, bias, bounds, out);
    } else {
        for (size_t x = 0; x < row->width; x++) {
            float sum = bias;
            for (size_t t = 0; t < row->taps; t++)
                sum += in[x * row->step + row->tap_offsets[t]] * weights[t];
            out[x] = clamp_float(sum, bounds.low, bounds.high);
        }
    }
}
