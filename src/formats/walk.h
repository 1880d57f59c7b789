/* Walks every stored field of a model file. No graph is built, so it also works on files that
 * the readers refuse. */
#ifndef FORMATS_WALK_H
#define FORMATS_WALK_H

#include "graph/model.h"
#include "wire/walk.h"

/* Adds the fields to the record that is open. `m` comes from model_open. */
nnprobe_status model_walk(model *m, field_visitor *v, nnprobe_error *err);

#endif
