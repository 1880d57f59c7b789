#include "kernels/layer_loops_x86.h"

static ALWAYS_INLINE word_lanes add_pair_products(word_lanes sums, word_lanes a, word_lanes b)
{
    return sums + (word_lanes)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

#include "kernels/layer_loops_depthwise.h"
#include "kernels/layer_loops_strip.h"

typedef uint64_t long_lanes LANES_ALIGNED_TO(8);

/* vpmuldq takes every other lane, so the products are made in two halves. */
static ALWAYS_INLINE word_lanes half_rescaled(long_lanes sums, const rescale_panel *panel,
                                              size_t entry, bool ties_away)
{
    __m512i mantissas = _mm512_loadu_si512(panel->mantissas + entry);
    long_lanes products = (long_lanes)_mm512_mul_epi32((__m512i)sums, mantissas) +
                          *(const long_lanes *)(panel->roundings + entry);
    if (ties_away)
        products -= sums & UINT64_C(1) << 31;
    return (word_lanes)products;
}

static ALWAYS_INLINE void rescale_columns(sum_rows b, byte_rescaling how, bool ties_away)
{
    __m512i low = _mm512_set1_epi32(how.low - how.zero),
            high = _mm512_set1_epi32(how.high - how.zero);
    for (size_t c = 0; c < b.columns; c += TILE_COLUMNS) {
        const rescale_panel panel = how.panels[c / TILE_COLUMNS];
        __mmask16 wanted = (__mmask16)((1U << min_size(b.columns - c, TILE_COLUMNS)) - 1);
        for (size_t r = 0; r < b.rows; r++) {
            long_lanes sums = (long_lanes) * (const word_lanes *)(b.sums + r * b.stride + c);
            word_lanes even = half_rescaled(sums, &panel, rescale_entry(0), ties_away),
                       odd = half_rescaled(sums >> 32, &panel, rescale_entry(1), ties_away);
            word_lanes upper = SHUFFLE(word_lanes, even, odd, 1, 17, 3, 19, 5, 21, 7, 23, 9, 25, 11,
                                       27, 13, 29, 15, 31);
            __m512i x = (__m512i)((signed_lanes)upper >> *(const signed_lanes *)panel.shifts);
            x = _mm512_min_epi32(_mm512_max_epi32(x, low), high);
            _mm512_mask_cvtepi32_storeu_epi8((char *)b.out + r * b.out_stride + c, wanted,
                                             (__m512i)((signed_lanes)x + how.zero));
        }
    }
}

static void sums_to_bytes(const sum_rows *block, const byte_rescaling *how)
{
    if (how->ties_away)
        rescale_columns(*block, *how, true);
    else
        rescale_columns(*block, *how, false);
}

void layer_loops_use_avx512(layer_loops *table)
{
    table->float_strip = float_strip;
    table->integer_strip = integer_strip;
    table->byte_strip = NULL; /* The narrower ones take no twins. */
    table->takes_twins = true;
    table->depthwise_floats = depthwise_floats;
    table->depthwise_integers = depthwise_integers;
    table->sums_to_bytes = sums_to_bytes;
}
