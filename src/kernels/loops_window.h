/* Part of loops_body.h: sliding windows. */

/* Runs `statement` for each i below `count` with j = i * step, telling the compiler the commonest
 * steps. */
#define EACH_STEPPED(step, statement)                              \
    do {                                                           \
        if ((step) == 1)                                           \
            for (size_t i = 0, j = 0; i < count; i++, j++)         \
                (statement);                                       \
        else if ((step) == 2)                                      \
            for (size_t i = 0, j = 0; i < count; i++, j += 2)      \
                (statement);                                       \
        else                                                       \
            for (size_t i = 0, j = 0; i < count; i++, j += (step)) \
                (statement);                                       \
    } while (0)

static void copy_stepped(const float *restrict in, size_t step, float *restrict out, size_t count)
{
    EACH_STEPPED(step, out[i] = in[j]);
}

static inline void keep_larger(const float *restrict in, size_t step, float *restrict out,
                               size_t count)
{
    EACH_STEPPED(step, out[i] = larger(out[i], in[j]));
}

static void window_maximum(const window_row *row, const float *in, float *out)
{
    size_t channels = row->channels, count = row->width * channels;
    EACH(out[i] = -INFINITY);
    for (size_t t = 0; t < row->taps; t++) {
        const float *tap = in + row->tap_offsets[t];
        if (channels == 1)
            keep_larger(tap, row->step, out, row->width);
        else
            for (size_t x = 0; x < row->width; x++)
                keep_larger(tap + x * row->step, 1, out + x * channels, channels);
    }
}

static inline void add_multiple(const float *restrict in, size_t step, float factor,
                                float *restrict out, size_t count)
{
    EACH_STEPPED(step, out[i] += in[j] * factor);
}

/* Written with a vector type, because compilers would keep these sums in memory. */
typedef float float_lanes __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

static inline void dot_cell(window_row row, const float *in, const float *weights, float *out)
{
    size_t c = 0;
    for (; c + LANES <= row.channels; c += LANES) {
        float_lanes sums = *(float_lanes *)(out + c);
        for (size_t t = 0; t < row.taps; t++)
            sums += *(const float_lanes *)(in + row.tap_offsets[t] + c) *
                    *(const float_lanes *)(weights + t * row.channels + c);
        *(float_lanes *)(out + c) = sums;
    }
    for (; c < row.channels; c++)
        for (size_t t = 0; t < row.taps; t++)
            out[c] += in[row.tap_offsets[t] + c] * weights[t * row.channels + c];
}

static void window_dot(const window_row *row, const float *in, const float *weights, float *out)
{
    if (row->channels == 1)
        for (size_t t = 0; t < row->taps; t++)
            add_multiple(in + row->tap_offsets[t], row->step, weights[t], out, row->width);
    else
        for (size_t x = 0; x < row->width; x++)
            dot_cell(*row, in + x * row->step, weights, out + x * row->channels);
}

static void window_dot_int16(const window_row *row, const int16_t *in, const int16_t *weights,
                             int32_t *out)
{
    size_t count = row->channels;
    for (size_t t = 0; t < row->taps; t++) {
        for (size_t x = 0; x < row->width; x++) {
            const int16_t *cell = in + row->tap_offsets[t] + x * row->step;
            const int16_t *filter = weights + t * count;
            int32_t *sums = out + x * count;
            EACH(sums[i] = wrapping_add(sums[i], cell[i] * filter[i]));
        }
    }
}
