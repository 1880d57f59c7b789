#ifndef KERNELS_CONVERT_H
#define KERNELS_CONVERT_H

#include "kernels/loops.h"

/* How many elements the kernels stage on the stack at a time. */
enum { BLOCK = 1024 };

/* Between any two types of DTYPES_NUMBER. Floats become integers by truncation, saturating, with
 * NaN as 0. Integers wrap. Floats of 8 bits and fewer saturate. */
void convert(const loops *cpu, dtype from, const void *in, dtype to, void *out, size_t count);

#endif
