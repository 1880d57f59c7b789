/* Functions in the 32-bit fixed-point arithmetic of LiteRT's reference kernels. "Qn" has n integer
 * bits and 31 - n fractional ones. */
#ifndef KERNELS_FIXED_MATH_H
#define KERNELS_FIXED_MATH_H

#include <stddef.h>

#include "kernels/fixed_point.h"

/* exp(x) in Q0, for x <= 0 in Qn with n of 5 at most. */
int32_t fixed_exp(int32_t x, int integer_bits);
/* 1 / (1 + x) in Q0, for x >= 0 in Q0. */
int32_t fixed_reciprocal_of_one_plus(int32_t x);

/* exp(-difference * scale) in Q0, for each difference from a row's largest byte. */
void fixed_softmax_table(double scale, int32_t table[256]);
/* In place: bytes become probabilities in units of 2^-bits, from 0 to 2^bits inclusive. */
void fixed_softmax_row(const int32_t table[256], int bits, int32_t *x, size_t count);

#endif
