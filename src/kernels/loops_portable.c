#include <sleef.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/cpu.h"
#include "kernels/loops.h"
#include "kernels/small_float.h"

static void exp_floats(const float *in, float *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = Sleef_expf_u10(in[i]);
}

static void tanh_floats(const float *in, float *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = Sleef_tanhf_u10(in[i]);
}

static void erf_floats(const float *in, float *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = Sleef_erff_u10(in[i]);
}

static void half_to_float(const uint16_t *in, float *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (float)small_float_decode(DTYPE_FLOAT16, in[i]);
}

static void float_to_half(const float *in, uint16_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = small_float_encode(DTYPE_FLOAT16, in[i], false);
}

static inline void transpose(size_t size, const char *in, size_t in_stride, char *out,
                             size_t out_stride, size_t rows, size_t columns)
{
    enum { BAND = 16 };
    for (size_t first = 0; first < rows; first += BAND)
        for (size_t c = 0; c < columns; c++)
            for (size_t r = first; r < min_size(first + BAND, rows); r++)
                memcpy(out + (c * out_stride + r) * size, in + (r * in_stride + c) * size, size);
}

static void transpose_bytes(const void *in, size_t in_stride, void *out, size_t out_stride,
                            size_t rows, size_t columns)
{
    transpose(1, in, in_stride, out, out_stride, rows, columns);
}

static void transpose_words(const void *in, size_t in_stride, void *out, size_t out_stride,
                            size_t rows, size_t columns)
{
    transpose(4, in, in_stride, out, out_stride, rows, columns);
}

static void multiply_tile(const integer_tile *tile, size_t rows,
                          int32_t out[TILE_ROWS][TILE_COLUMNS])
{
    for (size_t r = 0; r < rows; r++) {
        uint32_t sums[2 * TILE_COLUMNS] = {0};
        const int16_t *weights = tile->weights;
        for (size_t run = 0; run < tile->runs; run++) {
            const int16_t *x = tile->rows[r] + tile->run_offsets[run];
            for (size_t p = 0; p < tile->pairs; p++, x += 2, weights += 2 * TILE_COLUMNS) {
                for (int c = 0; c < 2 * TILE_COLUMNS; c += 2) {
                    sums[c] += (uint32_t)(x[0] * weights[c]);
                    sums[c + 1] += (uint32_t)(x[1] * weights[c + 1]);
                }
            }
        }
        for (int c = 0; c < TILE_COLUMNS; c++)
            out[r][c] = (int32_t)(sums[2 * c] + sums[2 * c + 1]);
    }
}

#define LOOPS_NAME loops_portable
#include "kernels/loops_body.h"

const loops *loops_for_cpu(void)
{
#ifdef NNPROBE_HAS_AVX2
    if (cpu_has_avx2())
        return &loops_avx2;
#endif
    return &loops_portable;
}
