/* A way to store weights, and what it would lose. */
#ifndef ANALYSIS_QUANT_SCHEME_H
#define ANALYSIS_QUANT_SCHEME_H

#include "graph/tensor.h"

typedef struct weight_scheme {
    char name[32];
    dtype float_type; /* DTYPE_UNKNOWN for integers. */
    unsigned bits;
    bool is_symmetric;
    bool by_channel;
    size_t group_size; /* 0 without groups. */
} weight_scheme;

typedef struct scheme_outcome {
    double noise;  /* The sum of the squared errors. */
    uint64_t size; /* In bytes, with scales and zero points. */
} scheme_outcome;

/* Such as "int8", "uint8-channel", "int4-group32" or "fp16". */
nnprobe_status scheme_parse(const char *name, size_t length, weight_scheme *out,
                            nnprobe_error *err);
/* `weights` is float32 and not empty, with its output channels on axis 0. */
nnprobe_status scheme_try(const weight_scheme *scheme, const tensor *weights, scheme_outcome *out,
                          nnprobe_error *err);

#endif
