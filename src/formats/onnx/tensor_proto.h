/* ONNX's TensorProto, alone in a .pb file or inside a model. */
#ifndef FORMATS_ONNX_TENSOR_PROTO_H
#define FORMATS_ONNX_TENSOR_PROTO_H

#include "graph/model.h"
#include "wire/protobuf.h"

/* DTYPE_UNKNOWN for a number that ONNX does not define. */
dtype onnx_dtype(uint64_t number);

bool onnx_tensor_detect(bytes file);
/* For a tensor alone in a file: like onnx_tensor_describe. The results borrow from `message`. */
nnprobe_status onnx_tensor_open(bytes message, bytes *name, value *v, constant *c,
                                nnprobe_error *err);
/* Appends the message to `out`. */
nnprobe_status onnx_tensor_write(const char *name, const tensor *t, text *out, nnprobe_error *err);
/* Appends all of the message but the stored elements, which come last. It reads none. */
nnprobe_status onnx_tensor_write_head(const char *name, const tensor *t, text *out,
                                      nnprobe_error *err);

/* Reads a repeated field of sizes. */
nnprobe_status onnx_read_dims(const pb_index *fields, uint32_t number, shape *out,
                              nnprobe_error *err);
/* Sets a value's type and shape, and says where its elements lie, without reading them. The
 * constant is left empty if they are in another file. */
nnprobe_status onnx_tensor_describe(const pb_index *fields, value *v, constant *c,
                                    nnprobe_error *err);
bool onnx_tensor_is_external(const pb_index *fields);

#endif
