/* Dense row-major arrays. A tensor is a small value that shares its storage with its copies;
 * once filled, the elements never change. A zeroed tensor is empty and may be released. */
#ifndef GRAPH_TENSOR_H
#define GRAPH_TENSOR_H

#include "base/bytes.h"
#include "graph/dtype.h"
#include "graph/shape.h"

typedef struct tensor {
    dtype dtype;
    shape shape;
    void *data;                     /* NULL when only the type and shape are known. */
    struct tensor_storage *storage; /* NULL when the data is borrowed from a mapping. */
} tensor;

/* The elements are left uninitialised. */
nnprobe_status tensor_new(dtype type, const shape *s, tensor *out, nnprobe_error *err);
/* From a file's little-endian bytes: borrowed if they are aligned, unpacked if narrow. */
nnprobe_status tensor_from_bytes(dtype type, const shape *s, bytes raw, tensor *out,
                                 nnprobe_error *err);
/* Another owner of the same storage. */
tensor tensor_share(const tensor *t);
void tensor_release(tensor *t);
void tensors_release(tensor *tensors, size_t count);
/* Releases *t, and moves `next` into it. */
void tensor_replace(tensor *t, tensor next);
bool tensor_equal(const tensor *a, const tensor *b);

/* The bytes that `count` elements take in a file. */
uint64_t stored_size(dtype type, uint64_t count);

/* Fails if `size` bytes are too few for a tensor of this type and shape. */
nnprobe_status stored_size_check(dtype type, const shape *s, size_t size, nnprobe_error *err);
/* Reads an element of an integer or bool tensor; uint64 wraps. */
int64_t tensor_integer_at(const tensor *t, size_t index);

static inline size_t tensor_count(const tensor *t)
{
    return shape_count(&t->shape);
}

static inline size_t tensor_bytes(const tensor *t)
{
    return tensor_count(t) * dtype_size(t->dtype);
}

static inline void *tensor_at(const tensor *t, size_t index)
{
    return (char *)t->data + index * dtype_size(t->dtype);
}

#endif
