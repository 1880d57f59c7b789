/* How a graph is quantized: its nodes' operands, and where it leaves integers or changes scale. */
#ifndef ANALYSIS_QUANT_OVERVIEW_H
#define ANALYSIS_QUANT_OVERVIEW_H

#include "analysis/quant/scale_map.h"

/* How integer weights use their type. */
typedef struct level_use {
    uint64_t levels, used; /* 0 if the weights cannot be read, or have more than 16 bits. */
    double share_at_limits;
} level_use;

typedef struct quantized_node {
    const node *node;
    bool is_layer; /* Otherwise it has no weights or bias. */
    scaled_layer operands;
    level_use weight_use;
} quantized_node;

typedef struct requantization {
    const node *node;
    scaled_operand from, to;
} requantization;

typedef struct observer {
    const char *name;
    size_t channels;
    double min, max; /* Over all channels; min > max if it has seen nothing. */
} observer;

typedef struct quant_overview {
    LIST_OF(quantized_node) nodes;
    LIST_OF(node_list) float_islands;
    LIST_OF(requantization) requantizations;
    LIST_OF(observer) observers;
    size_t float_layers;
    node_list unplanned; /* Nodes that may hide quantization. */
} quant_overview;

/* Of the chosen nodes of the survey's graph. It lives in the survey's arena. */
nnprobe_status quant_overview_of(const scale_map *map, const node_list *chosen, quant_overview *out,
                                 nnprobe_error *err);

nnprobe_status find_float_islands(const scale_map *map, const node_list *chosen,
                                  quant_overview *out, nnprobe_error *err);
nnprobe_status find_observers(survey *s, quant_overview *out, nnprobe_error *err);

#endif
