/* A dimension, or an element of a shape tensor: a number, a product such as 12*batch*length, or
 * unknown. Products are packed into a band of huge negative numbers that no real model uses, so
 * dimensions are plain values that need no table, and equal products are equal integers. */
#ifndef GRAPH_DIM_H
#define GRAPH_DIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t dim;

/* The band is 2^60 wide and starts here. */
#define DIM_UNKNOWN (-(INT64_C(5) << 60))

enum { DIM_MAX_FACTORS = 3, DIM_MAX_SYMBOLS = 2047 };

typedef struct dim_product {
    int64_t coefficient;
    size_t count;
    size_t symbols[2 * DIM_MAX_FACTORS]; /* Indices into the model's symbols. */
} dim_product;

static inline bool dim_is_known(dim d)
{
    return d < DIM_UNKNOWN || d >= DIM_UNKNOWN + (INT64_C(1) << 60);
}

/* True only when both are numbers, and not the same one. */
static inline bool dims_differ(dim a, dim b)
{
    return a != b && dim_is_known(a) && dim_is_known(b);
}

dim dim_symbol(size_t index);
/* For any dimension but DIM_UNKNOWN. */
dim_product dim_factors(dim d);

/* These give DIM_UNKNOWN on overflow, or where the result is not a product. */
dim dim_add(dim a, dim b);
dim dim_subtract(dim a, dim b);
dim dim_multiply(dim a, dim b);
/* Numbers are truncated; products must divide exactly. */
dim dim_divide(dim a, dim b);
/* Of two descriptions of one dimension, the more telling. */
dim dim_merge(dim a, dim b);

#endif
