/* NumPy's general products, as matrix products. */
#ifndef DIALECTS_PRODUCTS_H
#define DIALECTS_PRODUCTS_H

#include "dialects/steps.h"

/* Either operand may be a vector. */
const slot *plan_numpy_matmul(planner *p, const slot *a, const slot *b);
/* The operands, all of one type, are multiplied from left to right. */
const slot *plan_einsum(planner *p, const char *equation, const slot *const *operands,
                        size_t count);

#endif
