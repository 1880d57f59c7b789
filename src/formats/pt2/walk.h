#ifndef FORMATS_PT2_WALK_H
#define FORMATS_PT2_WALK_H

#include "graph/model.h"
#include "wire/walk.h"

nnprobe_status pt2_walk(model *m, field_visitor *v, nnprobe_error *err);

#endif
