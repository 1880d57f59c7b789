#include "dialects/dialect.h"

nnprobe_status dialect_rule(const model *m, const node *n, const rule **out, nnprobe_error *err)
{
    if ((*out = custom_rule(m, n)))
        return m->dialect == DIALECT_ATEN ? aten_check_node(n, err) : NNPROBE_OK;
    switch (m->dialect) {
    case DIALECT_ONNX: *out = onnx_rule(n); break;
    case DIALECT_TOSA: *out = tosa_rule(n); break;
    case DIALECT_CAFFE2: *out = caffe2_rule(n); break;
    case DIALECT_TFLITE:
    case DIALECT_CIRCLE: *out = tflite_rule(n); break;
    case DIALECT_ATEN: *out = aten_rule(n); break;
    default: *out = NULL;
    }
    if (!*out)
        return error_unsupported(err, UNKNOWN_OPERATOR);
    if (m->dialect == DIALECT_ATEN)
        return aten_check_node(n, err);
    return m->dialect == DIALECT_ONNX ? onnx_check_node(n, err) : NNPROBE_OK;
}
