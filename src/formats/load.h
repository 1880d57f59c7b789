/* Opens a model of any format, told apart by content. */
#ifndef FORMATS_LOAD_H
#define FORMATS_LOAD_H

#include "graph/model.h"

/* Messages start with the path. The caller frees the model with model_free. */
nnprobe_status model_load(const char *path, model **out, nnprobe_error *err);

#endif
