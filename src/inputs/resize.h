#ifndef INPUTS_RESIZE_H
#define INPUTS_RESIZE_H

#include "graph/tensor.h"

/* Replaces an image by what Pillow's bilinear filter makes of it, to the bit. */
nnprobe_status image_resize(tensor *image, int64_t height, int64_t width, nnprobe_error *err);

#endif
