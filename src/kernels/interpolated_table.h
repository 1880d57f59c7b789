/* LiteRT's way to compute a function of int16 values: 512 straight segments. */
#ifndef KERNELS_INTERPOLATED_TABLE_H
#define KERNELS_INTERPOLATED_TABLE_H

#include <stdbool.h>
#include <stdint.h>

enum { TABLE_SEGMENTS = 512 };

typedef struct interpolated_table {
    int16_t knots[TABLE_SEGMENTS + 1];
} interpolated_table;

typedef struct tabulated_function {
    double (*at)(const void *context, double x);
    const void *context;
    double input_scale, output_scale;
    int32_t input_zero;
    bool in_float32; /* Whether each step of building the table rounds to float32. */
} tabulated_function;

void interpolated_table_build(const tabulated_function *f, interpolated_table *out);
/* x is saturated to int16. */
int32_t interpolated_table_at(const interpolated_table *table, int64_t x);

#endif
