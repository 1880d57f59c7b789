#ifndef FORMATS_ONNX_READ_H
#define FORMATS_ONNX_READ_H

#include "graph/model.h"

bool onnx_detect(bytes file);
nnprobe_status onnx_read(model *m, nnprobe_error *err);

#endif
