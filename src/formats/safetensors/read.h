/* A safetensors file is a graph with constants and no nodes. */
#ifndef FORMATS_SAFETENSORS_READ_H
#define FORMATS_SAFETENSORS_READ_H

#include "graph/model.h"

bool safetensors_detect(bytes file);
nnprobe_status safetensors_read(model *m, nnprobe_error *err);

#endif
