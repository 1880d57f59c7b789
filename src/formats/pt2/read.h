/* Programs saved by torch.export.save. */
#ifndef FORMATS_PT2_READ_H
#define FORMATS_PT2_READ_H

#include "graph/model.h"

/* For any zip archive: if it holds no program, the message says what it is instead. */
nnprobe_status pt2_read(model *m, nnprobe_error *err);

#endif
