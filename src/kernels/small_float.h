/* The float types of 16 bits and fewer. */
#ifndef KERNELS_SMALL_FLOAT_H
#define KERNELS_SMALL_FLOAT_H

#include "graph/dtype.h"

#define DTYPES_SMALL_FLOAT DTYPE_RANGE(DTYPE_FLOAT4_E2M1FN, DTYPE_BFLOAT16)

double small_float_decode(dtype type, uint16_t bits);
/* Rounds ties to even; float8_e8m0fnu, which has only powers of two, rounds up. What is too large
 * becomes the largest value if `saturates` is set, and otherwise infinity or NaN. */
uint16_t small_float_encode(dtype type, double x, bool saturates);

#endif
