/* Part of layer_loops_body.h: Winograd's transforms. */

static ALWAYS_INLINE void transform_line(short_lanes *line, size_t step)
{
    short_lanes a = line[0], b = line[step], c = line[2 * step], d = line[3 * step];
    line[0] = a - c;
    line[step] = b + c;
    line[2 * step] = c - b;
    line[3 * step] = b - d;
}

static void transform_patch(const int16_t *in, size_t row_stride, size_t channels, int16_t *out,
                            size_t cell_stride)
{
    for (size_t c = 0; c < channels; c += SHORT_LANES) {
        short_lanes patch[PATCH_CELLS];
        for (size_t i = 0; i < PATCH_CELLS; i++)
            patch[i] = *(const short_lanes *)(in + i / PATCH_SIDE * row_stride +
                                              i % PATCH_SIDE * channels + c);
        for (size_t i = 0; i < PATCH_SIDE; i++)
            transform_line(patch + i * PATCH_SIDE, 1);
        for (size_t i = 0; i < PATCH_SIDE; i++)
            transform_line(patch + i, PATCH_SIDE);
        for (size_t i = 0; i < PATCH_CELLS; i++)
            *(short_lanes *)(out + i * cell_stride + c) = patch[i];
    }
}

/* Leaves the line's two results at its start. */
static ALWAYS_INLINE void restore_line(word_lanes *line, size_t step)
{
    word_lanes a = line[0], b = line[step], c = line[2 * step], d = line[3 * step];
    line[0] = a + b + c;
    line[step] = b - c - d;
}

static void restore_patch(const int32_t *sums, size_t cell_stride, const int32_t *bias,
                          int32_t *out)
{
    for (size_t c = 0; c < TILE_COLUMNS; c += LANES) {
        word_lanes patch[PATCH_CELLS];
        for (size_t i = 0; i < PATCH_CELLS; i++)
            patch[i] = *(const word_lanes *)(sums + i * cell_stride + c);
        for (size_t i = 0; i < PATCH_SIDE; i++)
            restore_line(patch + i * PATCH_SIDE, 1);
        for (size_t i = 0; i < 2; i++)
            restore_line(patch + i, PATCH_SIDE);
        /* The filter was doubled along each axis to keep it whole. */
        for (size_t i = 0; i < PATCH_RESULTS; i++)
            *(word_lanes *)(out + i * TILE_COLUMNS + c) =
                (word_lanes)((signed_lanes)patch[i / 2 * PATCH_SIDE + i % 2] >> 2) +
                *(const word_lanes *)(bias + c);
    }
}
