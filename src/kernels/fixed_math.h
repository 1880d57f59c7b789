/* Functions in the fixed-point arithmetic of LiteRT's reference kernels. A number has `bits` bits,
 * 16 or 32; "Qn" has n integer bits besides the sign. */
#ifndef KERNELS_FIXED_MATH_H
#define KERNELS_FIXED_MATH_H

#include "kernels/fixed_point.h"

/* These give Q0. x is in Qn with n = integer_bits, which is at most 7. */
int32_t fixed_exp(int32_t x, int integer_bits, int bits); /* For x <= 0. */
int32_t fixed_sigmoid(int32_t x, int integer_bits, int bits);
int32_t fixed_tanh(int32_t x, int integer_bits, int bits);
/* 1 / (1 + x), for x >= 0 in Q0. */
int32_t fixed_reciprocal_of_one_plus(int32_t x, int bits);
/* 1 / sqrt(x), for a whole number x. */
fixed_multiplier fixed_inverse_root(int32_t x);

#endif
