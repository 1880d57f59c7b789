/* GGML's tensor types. Most keep their elements in blocks, each with its own scales. */
#ifndef FORMATS_GGUF_BLOCKS_H
#define FORMATS_GGUF_BLOCKS_H

#include "graph/model.h"

typedef struct ggml_type {
    const char *name;
    uint32_t number;
    size_t block_length, block_size; /* In elements, and in bytes. */
} ggml_type;

/* These give NULL for an unknown type. */
const ggml_type *ggml_type_of(uint32_t number);
const ggml_type *ggml_type_named(const char *name);

/* Block types load as float32. */
dtype ggml_dtype(const ggml_type *type);
/* Makes the constant load from this type, and trims its stored bytes to those of the tensor. */
nnprobe_status ggml_prepare(const ggml_type *type, const shape *s, constant *c, nnprobe_error *err);

#endif
