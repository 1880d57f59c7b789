/* ExecuTorch programs (.pte) and their external data (.ptd). Every method becomes a graph. */
#ifndef FORMATS_PTE_PTE_H
#define FORMATS_PTE_PTE_H

#include "graph/model.h"
#include "wire/walk.h"

/* Either kind of file. A .ptd alone is a model with tensors and no nodes. */
bool pte_detect(bytes file);
nnprobe_status pte_read(model *m, nnprobe_error *err);
nnprobe_status pte_walk(model *m, field_visitor *v, nnprobe_error *err);

#endif
