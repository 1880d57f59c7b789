#include <immintrin.h>
#include <sleef.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/loops.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* The tail goes through the same function, so a result does not depend on its position. */
static ALWAYS_INLINE void map_floats(__m256 (*function)(__m256), const float *in, float *out,
                                     size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(out + i, function(_mm256_loadu_ps(in + i)));
    if (i < count) {
        __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(count - i)), lanes);
        _mm256_maskstore_ps(out + i, mask, function(_mm256_maskload_ps(in + i, mask)));
    }
}

/* SLEEF declares its results const, so its functions do not fit the pointer above. */
#define DEFINE_MAP(name, sleef_function)                                 \
    static inline __m256 name##_vector(__m256 x)                         \
    {                                                                    \
        return sleef_function(x);                                        \
    }                                                                    \
    static void name##_floats(const float *in, float *out, size_t count) \
    {                                                                    \
        map_floats(name##_vector, in, out, count);                       \
    }

DEFINE_MAP(exp, Sleef_expf8_u10avx2)
DEFINE_MAP(tanh, Sleef_tanhf8_u10avx2)
DEFINE_MAP(erf, Sleef_erff8_u10avx2)

static void half_to_float(const uint16_t *in, float *out, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(in + i))));
    loops_portable.half_to_float(in + i, out + i, count - i);
}

static void float_to_half(const float *in, uint16_t *out, size_t count)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((__m128i *)(out + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT));
    loops_portable.float_to_half(in + i, out + i, count - i);
}

/* Interleaving row i with row i + 8, four times over, transposes 16 rows of 16. */
static inline void transpose_byte_block(const char *in, size_t in_stride, char *out,
                                        size_t out_stride)
{
    __m128i rows[16], mixed[16];
    for (int i = 0; i < 16; i++)
        rows[i] = _mm_loadu_si128((const __m128i *)(in + i * in_stride));
    for (int pass = 0; pass < 4; pass++) {
        for (int i = 0; i < 8; i++) {
            mixed[2 * i] = _mm_unpacklo_epi8(rows[i], rows[i + 8]);
            mixed[2 * i + 1] = _mm_unpackhi_epi8(rows[i], rows[i + 8]);
        }
        for (int i = 0; i < 16; i++)
            rows[i] = mixed[i];
    }
    for (int i = 0; i < 16; i++)
        _mm_storeu_si128((__m128i *)(out + i * out_stride), rows[i]);
}

/* Eight rows of eight. Each register holds half of row i and half of row i + 4. */
static inline void transpose_word_block(const char *in, size_t in_stride, char *out,
                                        size_t out_stride)
{
    for (int half = 0; half < 2; half++, in += 16, out += 4 * out_stride) {
        __m256 rows[4];
        for (int i = 0; i < 4; i++)
            rows[i] = _mm256_loadu2_m128((const float *)(in + (i + 4) * in_stride),
                                         (const float *)(in + i * in_stride));
        __m256 even[2] = {_mm256_unpacklo_ps(rows[0], rows[2]),
                          _mm256_unpackhi_ps(rows[0], rows[2])};
        __m256 odd[2] = {_mm256_unpacklo_ps(rows[1], rows[3]),
                         _mm256_unpackhi_ps(rows[1], rows[3])};
        for (int i = 0; i < 2; i++) {
            char *pair = out + 2 * i * out_stride;
            _mm256_storeu_ps((float *)pair, _mm256_unpacklo_ps(even[i], odd[i]));
            _mm256_storeu_ps((float *)(pair + out_stride), _mm256_unpackhi_ps(even[i], odd[i]));
        }
    }
}

/* Blocks at the edges step back and overlap their neighbours. Bands of a cache line's worth of
 * rows make each line of the result be written at one go. */
static ALWAYS_INLINE void transpose_blocks(size_t size, size_t side, const char *in,
                                           size_t in_stride, char *out, size_t out_stride,
                                           size_t rows, size_t columns)
{
    for (size_t band = 0; band < rows; band += 64) {
        for (size_t column = 0; column < columns; column += side) {
            for (size_t row = band; row < min_size(band + 64, rows); row += side) {
                size_t r = min_size(row, rows - side), c = min_size(column, columns - side);
                (size == 1 ? transpose_byte_block : transpose_word_block)(
                    in + (r * in_stride + c) * size, in_stride * size,
                    out + (c * out_stride + r) * size, out_stride * size);
            }
        }
    }
}

static void transpose_bytes(const void *in, size_t in_stride, void *out, size_t out_stride,
                            size_t rows, size_t columns)
{
    if (min_size(rows, columns) < 16)
        loops_portable.transpose_bytes(in, in_stride, out, out_stride, rows, columns);
    else
        transpose_blocks(1, 16, in, in_stride, out, out_stride, rows, columns);
}

static void transpose_words(const void *in, size_t in_stride, void *out, size_t out_stride,
                            size_t rows, size_t columns)
{
    if (min_size(rows, columns) < 8)
        loops_portable.transpose_words(in, in_stride, out, out_stride, rows, columns);
    else
        transpose_blocks(4, 8, in, in_stride, out, out_stride, rows, columns);
}

typedef uint32_t sum_vector __attribute__((vector_size(32)));

typedef struct row_sums {
    sum_vector left, right;
} row_sums;

/* vpmaddwd is exact, unlike the byte instruction vpmaddubsw, which saturates. */
static ALWAYS_INLINE row_sums add_pair(row_sums sums, const int16_t *pair, __m256i left,
                                       __m256i right)
{
    int32_t bits;
    memcpy(&bits, pair, sizeof bits);
    __m256i x = _mm256_set1_epi32(bits);
    sum_vector a = sums.left + (sum_vector)_mm256_madd_epi16(x, left);
    sum_vector b = sums.right + (sum_vector)_mm256_madd_epi16(x, right);
    /* Keeps the compiler from starting later rows' products early, which spills the sums. */
    __asm__("" : "+x"(a), "+x"(b));
    return (row_sums){a, b};
}

static ALWAYS_INLINE void store_sums(row_sums sums, int32_t *out)
{
    _mm256_storeu_si256((__m256i *)out, (__m256i)sums.left);
    _mm256_storeu_si256((__m256i *)out + 1, (__m256i)sums.right);
}

/* The sums have names because GCC keeps an array of them in memory. */
static ALWAYS_INLINE void multiply_rows(const integer_tile *tile, bool all_rows,
                                        int32_t out[TILE_ROWS][TILE_COLUMNS])
{
    row_sums s0 = {{0}}, s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0;
    const __m256i *weights = (const __m256i *)tile->weights;
    for (size_t run = 0; run < tile->runs; run++) {
        size_t first = tile->run_offsets[run], end = first + 2 * tile->pairs;
        for (size_t at = first; at < end; at += 2, weights += 2) {
            __m256i left = _mm256_loadu_si256(weights), right = _mm256_loadu_si256(weights + 1);
            s0 = add_pair(s0, tile->rows[0] + at, left, right);
            s1 = add_pair(s1, tile->rows[1] + at, left, right);
            if (all_rows) {
                s2 = add_pair(s2, tile->rows[2] + at, left, right);
                s3 = add_pair(s3, tile->rows[3] + at, left, right);
                s4 = add_pair(s4, tile->rows[4] + at, left, right);
                s5 = add_pair(s5, tile->rows[5] + at, left, right);
            }
        }
    }
    store_sums(s0, out[0]);
    store_sums(s1, out[1]);
    store_sums(s2, out[2]);
    store_sums(s3, out[3]);
    store_sums(s4, out[4]);
    store_sums(s5, out[5]);
}

static void multiply_tile(const integer_tile *tile, size_t rows,
                          int32_t out[TILE_ROWS][TILE_COLUMNS])
{
    if (rows <= 2)
        multiply_rows(tile, false, out);
    else
        multiply_rows(tile, true, out);
}

#define LOOPS_NAME loops_avx2
#include "kernels/loops_body.h"
