/* One model as compare sees it: how data flows, and at which tensors it can be measured. */
#ifndef ANALYSIS_COMPARE_FLOW_H
#define ANALYSIS_COMPARE_FLOW_H

#include "analysis/compare/open_scales.h"

typedef struct flow_value {
    /* It depends on the values of an input, and an output depends on it. Constants and the results
     * of shape arithmetic do not. */
    bool carries_data;
    /* A place to measure: an input, an output, a quantizer's result, or a computed tensor that no
     * quantizer takes over. */
    bool is_site;
    bool is_output;
    /* Reshaped and then transposed since its origin, as attention splits heads. No one index map
     * leads there, so it is a partner in its own right. */
    bool is_reshaped, is_regrouped;
    size_t position; /* 0 for inputs, else 1 + its producer's place in the order. */
    value_id origin; /* The tensor whose views and conversions led to this one. */
    node_list users; /* Those that read its values. */
    /* The quantization and the float precision that its values have been rounded to. */
    const quantization *grid;
    double precision;
    /* Which axis of [batch, channel, spatial...] each axis is; rank 0 when unknown. */
    permutation layout;
} flow_value;

typedef struct flow {
    arena arena;
    facts facts;
    session *session;
    const model *model;
    const node_list *order;
    flow_value *values;
    size_t *node_positions;   /* By index, counted like those of values. */
    id_list sites;            /* By position. */
    open_scale **open_scales; /* By value; NULL for a model that states its scales. */
    struct constant_rounding *constant_rounding; /* By node index; see rounding.h. */
} flow;

/* Runs the model once on `inputs`. The caller frees the flow even on failure. */
nnprobe_status flow_build(session *s, const tensor *inputs, thread_pool *pool, flow *out,
                          nnprobe_error *err);
void flow_free(flow *f);

static inline const node_traits *flow_traits(const flow *f, const node *n)
{
    return f->facts.nodes[n->serial].traits;
}

static inline const value_facts *flow_facts(const flow *f, value_id id)
{
    return &f->facts.values[id];
}

/* The quantization that the tensor itself is stored in, or rounded to if it is fake; or NULL. */
static inline const quantization *flow_own_grid(const flow *f, value_id id)
{
    const value_facts *known = flow_facts(f, id);
    return known->quantization ? known->quantization : known->rounded_to;
}

static inline const char *flow_name(const flow *f, value_id id)
{
    return model_value(f->model, id)->name;
}

static inline const node *flow_producer(const flow *f, value_id id)
{
    return model_value(f->model, id)->producer;
}

/* The layout of a windowed node's data or result. */
permutation flow_layout_of(channel_order channels, int rank);
/* True for a node that only rearranges or converts. */
bool flow_passes_through(const flow *f, const node *n);
/* True for a convolution or matrix product with constant weights. */
bool flow_is_layer(const flow *f, const node *n);
bool flow_awaits_relu(const flow *f, value_id id);
/* One number, or one per channel. */
bool flow_adds_constant(const flow *f, const node *n);
/* The node that adds a constant to the result of a layer without a bias of its own; or NULL. */
const node *flow_separate_bias(const flow *f, const node *layer);
/* True for two nodes that do the same kind of work, in whatever formats. */
bool flow_are_kin(const flow *f, const node *n, const flow *other, const node *theirs);
/* The one node that computes on the tensor next, through any views and conversions; or NULL. */
const node *flow_next_step(const flow *f, value_id id);
/* The axis of a layer's input or output that runs over channels. */
int flow_channel_axis(const flow *f, value_id id);

#endif
