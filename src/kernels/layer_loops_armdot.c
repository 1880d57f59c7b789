#include "base/numbers.h"
#include "kernels/bounded_lanes.h"
#include "kernels/layer_loops_neon.h"

/* With the intrinsic, GCC copies the sums from register to register at every step. */
static ALWAYS_INLINE word_lanes add_dot_products(word_lanes sums, word_lanes a, word_lanes b)
{
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
}

#define ADD_BYTE_PRODUCTS(sums, cell, weights) add_dot_products(sums, word_in_lanes(cell), weights)
#include "kernels/layer_loops_strip.h"

void layer_loops_use_armdot(layer_loops *table)
{
    table->byte_strip = byte_strip;
    table->takes_signed_bytes = true;
}
