/* Part of loops_body.h: sliding windows. */

/* The last piece steps back and overlaps the one before. */
static ALWAYS_INLINE void copy_in_pieces(size_t piece, const float *in, size_t in_stride,
                                         float *out, size_t out_stride, size_t rows, size_t columns)
{
    for (size_t r = 0; r < rows; r++, in += in_stride, out += out_stride) {
        for (size_t first = 0; first < columns; first += piece) {
            size_t x = min_size(first, columns - piece);
            if (piece == LANES)
                *(word_lanes *)(out + x) = *(const word_lanes *)(in + x);
            else
                memcpy(out + x, in + x, piece * sizeof *in);
        }
    }
}

static void copy_rows(const float *in, size_t in_stride, float *out, size_t out_stride, size_t rows,
                      size_t columns)
{
    if (columns >= LANES)
        copy_in_pieces(LANES, in, in_stride, out, out_stride, rows, columns);
    else if (columns >= LANES / 2)
        copy_in_pieces(LANES / 2, in, in_stride, out, out_stride, rows, columns);
    else
        copy_in_pieces(1, in, in_stride, out, out_stride, rows, columns);
}

static inline void keep_larger(const float *restrict in, size_t step, float *restrict out,
                               size_t count)
{
    EACH(out[i] = larger(out[i], in[i * step]));
}

/* One channel, with neighbouring positions in the lanes. The last lanes overlap those before. */
static ALWAYS_INLINE void maximum_along_row(window_row row, size_t step, const float *in,
                                            float *out)
{
    for (size_t first = 0; first < row.width; first += LANES) {
        size_t x = min_size(first, row.width - LANES);
        float_lanes peaks = -INFINITY + (float_lanes){0};
        for (size_t t = 0; t < row.taps; t++) {
            float_lanes cells = LOAD_STEPPED(in + x * step + row.tap_offsets[t], step);
            /* NOLINTNEXTLINE(misc-redundant-expression): it finds NaN. */
            signed_lanes wins = (cells > peaks) | (cells != cells);
            peaks = (float_lanes)((wins & (signed_lanes)cells) | (~wins & (signed_lanes)peaks));
        }
        *(float_lanes *)(out + x) = IN_ORDER(peaks, step);
    }
}

static void window_maximum(const window_row *row, const float *in, float *out)
{
    if (row->channels == 1 && row->width >= LANES && row->step <= 2) {
        if (row->step == 1)
            maximum_along_row(*row, 1, in, out);
        else
            maximum_along_row(*row, 2, in, out);
        return;
    }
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
