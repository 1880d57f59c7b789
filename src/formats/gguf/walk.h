#ifndef FORMATS_GGUF_WALK_H
#define FORMATS_GGUF_WALK_H

#include "graph/model.h"
#include "wire/walk.h"

nnprobe_status gguf_walk(model *m, field_visitor *v, nnprobe_error *err);

#endif
