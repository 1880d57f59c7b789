/* Part of layer_loops_body.h: layers of one row, on weights as they are stored. */

static float dot(const float *x, const void *weights, size_t depth)
{
    enum { CHAINS = 4, STRIDE = CHAINS * LANES };
    const loose_float *w = weights;
    float_lanes sums[CHAINS] = {{0}};
    size_t k = 0;
    for (; k + STRIDE <= depth; k += STRIDE)
        for (size_t i = 0; i < CHAINS; i++)
            sums[i] += *(const float_lanes *)(x + k + i * LANES) *
                       *(const loose_lanes *)(w + k + i * LANES);
    float_lanes all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    float sum = 0;
    for (; k < depth; k++)
        sum += x[k] * w[k];
    for (int lane = 0; lane < LANES; lane++)
        sum += all[lane];
    return sum;
}

static ALWAYS_INLINE void add_some_rows(const float *restrict x, size_t rows, const loose_float *w,
                                        size_t stride, float *restrict out, size_t count)
{
    for (size_t c = 0; c < count; c++) {
        float sum = x[0] * w[c];
        for (size_t k = 1; k < rows; k++)
            sum += x[k] * w[k * stride + c];
        out[c] += sum;
    }
}

static void add_weighted_rows(const float *x, size_t depth, const void *weights, size_t stride,
                              float *out, size_t count)
{
    enum { ROWS = 8 };
    const loose_float *w = weights;
    size_t k = 0;
    for (; k + ROWS <= depth; k += ROWS)
        add_some_rows(x + k, ROWS, w + k * stride, stride, out, count);
    for (; k < depth; k++)
        add_some_rows(x + k, 1, w + k * stride, stride, out, count);
}
