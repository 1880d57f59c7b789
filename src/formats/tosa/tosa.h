/* TOSA 0.80 and 1.x. Every block becomes a graph. */
#ifndef FORMATS_TOSA_TOSA_H
#define FORMATS_TOSA_TOSA_H

#include "graph/model.h"
#include "wire/walk.h"

/* A .tosa file, or the desc.json that names one. */
bool tosa_detect(bytes file);
nnprobe_status tosa_read(model *m, nnprobe_error *err);
nnprobe_status tosa_walk(model *m, field_visitor *v, nnprobe_error *err);

#endif
