/* A GGUF file is a graph with constants and no nodes. */
#ifndef FORMATS_GGUF_READ_H
#define FORMATS_GGUF_READ_H

#include "formats/gguf/header.h"
#include "graph/model.h"

nnprobe_status gguf_read(model *m, nnprobe_error *err);

#endif
