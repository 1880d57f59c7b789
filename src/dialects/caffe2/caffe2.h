/* What the files of the Caffe2 dialect share. An Int8 operator has the rule of its float form: its
 * name tells the functions here to dequantize, to quantize, and to add a ReLU. */
#ifndef DIALECTS_CAFFE2_CAFFE2_H
#define DIALECTS_CAFFE2_CAFFE2_H

#include "base/numbers.h"
#include "dialects/attributes.h"
#include "dialects/steps.h"

extern const rule_family caffe2_elementwise, caffe2_layers, caffe2_movement, caffe2_normalization;

/* The scale and zero point of an Int8 blob. */
typedef struct grid {
    float scale;
    int64_t zero;
} grid;

bool caffe2_is_int8(const planner *p);
/* These fail, and give a harmless grid, if the net does not state one. */
grid caffe2_input_grid(planner *p, size_t index);
grid caffe2_output_grid(planner *p);
/* Whether the name ends in "Relu", as that of Int8ConvRelu does. It records the clamp. */
bool caffe2_fuses_relu(planner *p);

/* The input's real values. */
const slot *caffe2_real(planner *p, size_t index);
/* Makes real values the output. */
void caffe2_finish(planner *p, const slot *y);
/* Makes `y` the output of an operator that only moves the elements of input 0. */
void caffe2_finish_moved(planner *p, const slot *y);

channel_order caffe2_order(planner *p);
/* Fails, and gives 0, unless `x` has a batch axis and a channel axis. */
int caffe2_channel_axis(planner *p, const slot *x);
/* The axes before that which the argument names (default 1) become rows, and the rest columns. */
const slot *caffe2_as_matrix(planner *p, const slot *x, const char *argument);
void caffe2_require_inference(planner *p);

/* The window's arguments, in any spelling. `size`, which may be NULL, is the kernel's default. */
window caffe2_window(planner *p, const slot *x, const dim *size);
/* Replaces the padding as `legacy_pad` asks. */
void caffe2_apply_legacy_padding(planner *p, const slot *x, window *w);
/* One number per spatial axis, from NAMEs, NAME, or NAME_h and NAME_w. Else leaves `out` alone. */
void caffe2_per_axis(planner *p, const char *name, int rank, int64_t *out);

#endif
