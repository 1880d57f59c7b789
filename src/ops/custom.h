/* The bridge to an operator that the user supplies. */
#ifndef OPS_CUSTOM_H
#define OPS_CUSTOM_H

#include "nnprobe/plugin.h"
#include "ops/op.h"

typedef struct custom_params {
    const nnprobe_operator *definition;
    const nnprobe_attribute *const *attributes;
    size_t attribute_count;
    /* One per input, then one per output. Each may be NULL. */
    const quantization *const *quantizations;
    /* One per input: the contents that the shape function may see, or NULL. */
    void *const *known_inputs;
} custom_params;

/* Every dimension of its inputs must be a number. */
extern const core_op op_custom;

#endif
