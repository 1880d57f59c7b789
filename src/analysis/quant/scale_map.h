/* Which scales bear on each tensor: its own, those it was dequantized from, and those it is about
 * to be quantized with. So a float layer between quantizers reads like an integer one. */
#ifndef ANALYSIS_QUANT_SCALE_MAP_H
#define ANALYSIS_QUANT_SCALE_MAP_H

#include "analysis/conventions.h"
#include "analysis/survey.h"

enum { NO_AXIS = -1 };

/* What one node says of a tensor that it reads or writes. */
typedef struct scale_claim {
    const node *node;
    value_id value;
    const quantization *quantization;
} scale_claim;

typedef struct value_scales {
    const quantization *own; /* May be NULL. A fake-quantized float has one too. */
    /* The nearest tensors with scales of their own and the same real values, before and after
     * this one; itself if it has scales; or NO_VALUE. A clamp may lie on the way to the sink. */
    value_id source, sink;
    int axis;          /* That of the source's scales, among this tensor's axes; or NO_AXIS. */
    bool is_parameter; /* A node reads it as a scale or zero point. */
} value_scales;

typedef struct scale_map {
    survey *survey;
    conventions conventions;
    node_list order; /* Of all graphs. Nodes follow their producers, unless there is a cycle. */
    value_scales *values; /* By value_id. */
    LIST_OF(scale_claim) claims;
} scale_map;

/* It lives in the survey's arena. */
nnprobe_status scale_map_build(survey *s, scale_map *out, nnprobe_error *err);

/* Also for stored data that a node hands out, as TOSA's CONST does. */
bool scale_map_is_constant(const scale_map *map, value_id id);
/* Known even for a node without a plan. */
node_role scale_map_role(const scale_map *map, const node *n);
/* The input that an operator works on, as opposed to its parameters. */
value_id scale_map_data_input(const scale_map *map, const node *n);

static inline value_id node_first_output(const node *n)
{
    return n->outputs.count > 0 ? n->outputs.items[0] : NO_VALUE;
}

/* A tensor as a node uses it. */
typedef struct scaled_operand {
    value_id id;                      /* NO_VALUE where the node has no such operand. */
    value_id stored;                  /* The tensor that holds its quantized form, or `id`. */
    dtype type;                       /* Of that form. */
    const quantization *quantization; /* May be NULL. */
    int axis;
} scaled_operand;

scaled_operand scale_map_read(const scale_map *map, value_id id);
scaled_operand scale_map_written(const scale_map *map, value_id id);
/* The type that a runtime computes the tensor in. */
dtype scale_map_working_type(const scale_map *map, value_id id);
/* The stored integers of a constant operand. The caller releases them. */
nnprobe_status scale_map_load(const scale_map *map, const scaled_operand *operand, tensor *out,
                              nnprobe_error *err);

typedef struct scaled_layer {
    scaled_operand input, weights, bias, output;
    int channel_axis; /* The weights' axis of output channels, or NO_AXIS. */
} scaled_layer;

/* False unless the node is a convolution, fully connected layer or matrix product. */
bool scale_map_layer(const scale_map *map, const node *n, scaled_layer *out);

/* Equal but for the last digits. */
bool scales_agree(const quantization *a, const quantization *b);
/* The index of the first scale or zero point that differs, of two with equal counts; or the count.
 */
size_t scales_first_difference(const quantization *a, const quantization *b);

#endif
