/* A program states the type of every result, so the type that PyTorch's promotion, a `dtype`
 * argument or autocast chose need not be worked out again. */
#ifndef DIALECTS_ATEN_RESULTS_H
#define DIALECTS_ATEN_RESULTS_H

#include "dialects/planner.h"

dtype aten_result_type(planner *p);
/* The result's type, or float32 for the 16-bit floats. */
dtype aten_work_type(planner *p);
/* The first input in that type. */
const slot *aten_self(planner *p);

/* Converts `y` to the output's type. Does nothing if the node has no such output. */
void aten_output(planner *p, size_t index, const slot *y);
/* Sets the first output. An operator that works in place also updates the views that it changes. */
void aten_finish(planner *p, const slot *y);

#endif
