/* Which layers Winograd's method serves as well as the definition does. */
#ifndef KERNELS_WINOGRAD_CHOICE_H
#define KERNELS_WINOGRAD_CHOICE_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/sliding.h"

/* For a layer of one group: whether the method applies and is worth using. */
bool winograd_suits(const sliding *s, size_t outputs);
/* `largest_product` bounds an input times a weight, neither of which is beyond 1,000. */
bool winograd_is_exact(size_t inputs, int64_t largest_product);
/* A plain sum's rounding follows each input times its own weight. The method's follows each input
 * times the largest weight of its 3x3 kernel. The two are alike unless taps are left out, as in a
 * masked, pruned or identity filter. This looks for that in one panel of floats. */
bool winograd_is_accurate(const float *panel, size_t inputs, bool has_inputs_first);

#endif
