#ifndef INPUTS_IMAGE_SAMPLE_H
#define INPUTS_IMAGE_SAMPLE_H

#include "inputs/convert.h"

/* Decodes an image file, and resizes, lays out and scales it to fit the slot. */
nnprobe_status image_sample(bytes file, const input_slot *slot, const sample_options *options,
                            notebook *notes, clip_count *clips, tensor *out, nnprobe_error *err);

#endif
