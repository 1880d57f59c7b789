/* Caffe2's NetDef, binary or text. A second net, given as the model's `weights_path`, holds the
 * weights. */
#ifndef FORMATS_CAFFE2_CAFFE2_H
#define FORMATS_CAFFE2_CAFFE2_H

#include "graph/model.h"
#include "wire/walk.h"

bool caffe2_detect(bytes file);
nnprobe_status caffe2_read(model *m, nnprobe_error *err);
nnprobe_status caffe2_walk(model *m, field_visitor *v, nnprobe_error *err);

#endif
