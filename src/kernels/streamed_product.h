/* A fully connected layer whose weights are unpacked a tile at a time, each once for many rows. */
#ifndef KERNELS_STREAMED_PRODUCT_H
#define KERNELS_STREAMED_PRODUCT_H

#include "base/thread_pool.h"

/* A tile. Its inputs are a whole number of blocks in every format. */
enum { STREAMED_OUTPUTS = 64, STREAMED_INPUTS = 256, STREAMED_MOST_READ = 8 * STREAMED_INPUTS };

typedef struct streamed_product {
    size_t rows, inputs, outputs;
    const float *in, *bias; /* The bias may be NULL. */
    float *out;
    const void *weights;
    bool has_inputs_first;
    /* Gives `count` weights of one output, from input `first` on; or, with inputs first, the other
     * way round. Any thread may call it. */
    void (*read)(const void *weights, size_t row, size_t first, size_t count, float *out);
    /* Unless `forget` is NULL, it is told after each `slab` outputs, a multiple of
     * STREAMED_OUTPUTS, that they are done. */
    size_t slab;
    void (*forget)(const void *weights, size_t first, size_t count);
} streamed_product;

nnprobe_status multiply_streamed(const streamed_product *p, thread_pool *pool, nnprobe_error *err);

#endif
