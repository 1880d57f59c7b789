/* Moving elements of `size` bytes. Strides count elements. */
#ifndef KERNELS_COPY_H
#define KERNELS_COPY_H

#include "base/thread_pool.h"
#include "graph/shape.h"

void fill_elements(void *out, const void *element, size_t size, size_t count);
void copy_strided(const shape *s, size_t size, const void *in, const int64_t *in_strides, void *out,
                  const int64_t *out_strides);
/* The same, on all threads. */
void copy_strided_on(thread_pool *pool, const shape *s, size_t size, const void *in,
                     const int64_t *in_strides, void *out, const int64_t *out_strides);
/* out[i] = in[indices[i]], or `fill` where the index is negative. */
void copy_indexed(const void *in, const int64_t *indices, const void *fill, size_t size, void *out,
                  size_t count);

/* Dense arrays. Along each axis, result index i reads input index maps[axis][i]; where that is
 * negative, the result is `fill`. */
typedef struct mapped_copy {
    const shape *from, *to;
    const int64_t *maps[MAX_RANK];
    size_t size;
    const void *fill;
} mapped_copy;

void copy_mapped(const mapped_copy *copy, const void *in, void *out);

#endif
