#include "kernels/layer_loops_x86.h"

static ALWAYS_INLINE __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

/* vpmaddwd is exact, unlike the byte instruction vpmaddubsw, which may saturate. Left to itself,
 * GCC starts later products early, and then spills or copies the sums. */
static ALWAYS_INLINE word_lanes add_pair_products(word_lanes sums, word_lanes a, word_lanes b)
{
    word_lanes products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(a), "x"(b));
    return sums;
}

/* The inputs are broadcast anew for each half of a row, since no register is left to keep them. */
static ALWAYS_INLINE word_lanes add_small_products(word_lanes sums, const char *cell,
                                                   word_lanes weights)
{
    word_lanes products;
    __asm__(
        "vpbroadcastd %2, %1\n\tvpmaddubsw %3, %1, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sums), "=&x"(products)
        : "m"(*(const char(*)[CELL_BYTES])cell), "x"(weights), "x"(_mm256_set1_epi16(1)));
    return sums;
}

#define ADD_BYTE_PRODUCTS add_small_products

typedef struct rescale_lanes {
    __m256i even_mantissas, odd_mantissas, even_roundings, odd_roundings, shifts;
} rescale_lanes;

/* The order in which `rescaled` gives each four channels: 0, 2, 1, 3. */
enum { EVEN_THEN_ODD = 0xD8 };

static ALWAYS_INLINE rescale_lanes half_of(const rescale_panel *p, size_t half)
{
    return (rescale_lanes){load(p->mantissas + 4 * half), load(p->mantissas + LANES + 4 * half),
                           load(p->roundings + 4 * half), load(p->roundings + LANES + 4 * half),
                           _mm256_shuffle_epi32(load(p->shifts + LANES * half), EVEN_THEN_ODD)};
}

/* vpmuldq takes every other lane, so the products are made in two halves. */
static ALWAYS_INLINE __m256i rescaled(const int32_t *sums, const rescale_lanes *by, bool ties_away)
{
    __m256i evens = load(sums);
    __m256i odds = _mm256_castps_si256(_mm256_movehdup_ps(_mm256_castsi256_ps(evens)));
    __m256i even = _mm256_mul_epi32(evens, by->even_mantissas) + by->even_roundings;
    __m256i odd = _mm256_mul_epi32(odds, by->odd_mantissas) + by->odd_roundings;
    if (ties_away) {
        __m256i sign = _mm256_set1_epi64x(INT64_C(1) << 31);
        even -= evens & sign;
        odd -= odds & sign;
    }
    __m256 upper = _mm256_shuffle_ps(_mm256_castsi256_ps(even), _mm256_castsi256_ps(odd), 0xDD);
    return _mm256_srav_epi32(_mm256_castps_si256(upper), by->shifts);
}

static ALWAYS_INLINE void rescale_columns(sum_rows b, const byte_rescaling *how, bool ties_away)
{
    __m256i zero = _mm256_set1_epi16((int16_t)how->zero);
    __m256i low = _mm256_set1_epi16((int16_t)how->low),
            high = _mm256_set1_epi16((int16_t)how->high);
    __m256i low_bytes = _mm256_set1_epi64x(0x0E0A0C0806020400);
    __m256i in_order = _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0);
    const rescale_panel *panel = how->panels;
    for (size_t c = 0; c < b.columns; c += TILE_COLUMNS, panel++) {
        rescale_lanes left = half_of(panel, 0), right = half_of(panel, 1);
        size_t count = min_size(b.columns - c, TILE_COLUMNS);
        const int32_t *sums = b.sums + c;
        char *out = (char *)b.out + c;
        for (size_t r = 0; r < b.rows; r++, sums += b.stride, out += b.out_stride) {
            __m256i x = _mm256_packs_epi32(rescaled(sums, &left, ties_away),
                                           rescaled(sums + LANES, &right, ties_away));
            x = _mm256_min_epi16(_mm256_max_epi16(_mm256_adds_epi16(x, zero), low), high);
            __m128i bytes = _mm256_castsi256_si128(
                _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(x, low_bytes), in_order));
            if (count == TILE_COLUMNS) {
                _mm_storeu_si128((__m128i *)out, bytes);
                continue;
            }
            uint64_t rest = (uint64_t)bytes[count >= 8];
            if (count >= 8)
                _mm_storel_epi64((__m128i *)out, bytes);
            for (size_t i = count & 8; i < count; i++, rest >>= 8)
                out[i] = (char)rest;
        }
    }
}

static void sums_to_bytes(const sum_rows *block, const byte_rescaling *how)
{
    if (how->ties_away)
        rescale_columns(*block, how, true);
    else
        rescale_columns(*block, how, false);
}

#define LAYER_LOOPS layer_loops_avx2
#include "kernels/layer_loops_body.h"
