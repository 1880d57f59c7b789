/* What the files of the ONNX dialect share. Each holds one family of operators, and its table. */
#ifndef DIALECTS_ONNX_ONNX_H
#define DIALECTS_ONNX_ONNX_H

#include "base/numbers.h"
#include "dialects/attributes.h"
#include "dialects/steps.h"

typedef struct rule_table {
    const char *domain;
    const rule *rules;
    size_t count;
} rule_table;

#define RULE_TABLE(name, domain, ...)                \
    static const rule name##_rows[] = {__VA_ARGS__}; \
    const rule_table name = {domain, name##_rows, COUNT_OF(name##_rows)}

extern const rule_table onnx_constant_rules, onnx_control_rules, onnx_elementwise_rules,
    onnx_layer_rules, onnx_movement_rules, onnx_normalization_rules, onnx_pool_rules,
    onnx_quantization_rules, onnx_reduction_rules, onnx_view_rules, microsoft_quantization_rules;

static inline int onnx_opset(const planner *p)
{
    return p->node->version;
}

/* The attribute, with a negative value counted from the end. */
int onnx_axis(planner *p, int64_t fallback, int rank);
/* A list that early opsets keep in an attribute and later ones in an input. Elements of the input
 * may be symbolic. */
int_list onnx_list(planner *p, const char *attribute_name, size_t input);
/* The same, for a list that must be numbers. */
int_list onnx_known_list(planner *p, const char *attribute_name, size_t input);
/* The type that an attribute names; `fallback` if it is absent or 0. */
dtype onnx_type_attribute(planner *p, const char *name, dtype fallback);
/* Fails unless the input's rank is in this range. */
bool onnx_require_rank(planner *p, const slot *x, const char *what, int low, int high);
/* The axes before `axis` become rows, and the rest columns. */
const slot *onnx_as_matrix(planner *p, const slot *x, int axis);
/* From kernel_shape, strides, dilations, pads and auto_pad. `weights` may be NULL. */
window onnx_window(planner *p, const shape *input, const shape *weights);

#endif
