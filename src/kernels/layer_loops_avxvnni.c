#include "kernels/layer_loops_x86.h"

/* Neither instruction saturates, unlike those whose names end in s. */
static ALWAYS_INLINE word_lanes add_pair_products(word_lanes sums, word_lanes a, word_lanes b)
{
    return (word_lanes)_mm256_dpwssd_avx_epi32((__m256i)sums, (__m256i)a, (__m256i)b);
}

#define ADD_BYTE_PRODUCTS(sums, cell, weights) \
    (word_lanes)                               \
        _mm256_dpbusd_avx_epi32((__m256i)(sums), (__m256i)word_in_lanes(cell), (__m256i)(weights))

#include "kernels/layer_loops_depthwise.h"
#include "kernels/layer_loops_strip.h"

void layer_loops_use_avxvnni(layer_loops *table)
{
    table->integer_strip = integer_strip;
    table->byte_strip = byte_strip;
    table->needs_small_weights = false;
    table->depthwise_integers = depthwise_integers;
}
