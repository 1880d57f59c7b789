#ifndef DIALECTS_TFLITE_WINDOWS_H
#define DIALECTS_TFLITE_WINDOWS_H

#include "dialects/tflite/operands.h"

/* Reads the strides, dilations and padding of a window of 2 or 3 axes that slides over `image`,
 * whose channels are last. Notes it in the traits too. */
window read_window(planner *p, int rank, const shape *image, const dim *sizes);

#endif
