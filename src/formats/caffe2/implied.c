/* A net declares no types. This fills in those that its operators imply. */
#include <stdio.h>
#include <strings.h>

#include "formats/caffe2/parts.h"

/* Operators of float networks: those that take data first, and those whose inputs are all data. */
static const char TAKES_DATA[] =
    " Abs AffineChannel Alias AveragePool ChannelShuffle Clip Conv ConvTranspose Copy Dropout Elu "
    "Exp ExpandDims FC Flatten InstanceNorm Int8Quantize LRN LeakyRelu Log MaxPool NCHW2NHWC "
    "NHWC2NCHW Negative PRelu PadImage Relu Reshape ResizeNearest Scale Sigmoid Softmax SpatialBN "
    "Split Sqrt Squeeze StopGradient Tanh Transpose ";
static const char JOINS_DATA[] = " Add BatchMatMul Concat Div EQ MatMul Mul Sub Sum ";
static const char KEEPS_SCALE[] = " Int8ChannelShuffle Int8Flatten Int8MaxPool Int8MaxPoolRelu "
                                  "Int8Relu Int8Reshape Int8ResizeNearest Int8Transpose ";

static bool is_among(const char *op, const char *names)
{
    char word[32];
    return snprintf(word, sizeof word, " %s ", op) < (int)sizeof word && strstr(names, word);
}

static bool is_argument(const node *n, const char *name, attribute_kind kind, const attribute **out)
{
    *out = node_attribute(n, name);
    return *out && (*out)->kind == kind && (*out)->count == 1;
}

/* The rank and the channels of a convolution's input, which tell an image's layout. */
static void imply_image(const node *conv, const shape *weights, shape *out)
{
    const attribute *order, *group;
    if (weights->rank < 3 ||
        (is_argument(conv, "group", ATTRIBUTE_INTS, &group) && *group->ints != 1))
        return;
    bool is_last = is_argument(conv, "order", ATTRIBUTE_STRINGS, &order) &&
                   strcasecmp(*order->strings, "NHWC") == 0;
    out->rank = weights->rank;
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = i == (is_last ? out->rank - 1 : 1) ? weights->dims[i] : DIM_UNKNOWN;
}

static void imply_inputs(model *m, const node *n)
{
    bool takes_floats = is_among(n->op, TAKES_DATA);
    bool takes_bytes = !takes_floats && strncmp(n->op, "Int8", 4) == 0;
    size_t count = is_among(n->op, JOINS_DATA) ? n->inputs.count : takes_floats || takes_bytes;
    for (size_t i = 0; i < count; i++) {
        value *v = model_edit_value(m, n->inputs.items[i]);
        if (v->producer || v->constant)
            continue;
        if (v->dtype == DTYPE_UNKNOWN)
            v->dtype = takes_bytes ? DTYPE_UINT8 : DTYPE_FLOAT32;
        if (v->shape.rank == RANK_UNKNOWN && strcmp(n->op, "Conv") == 0 && n->inputs.count > 1)
            imply_image(n, &model_value(m, n->inputs.items[1])->shape, &v->shape);
    }
}

void caffe2_imply_types(model *m, const graph *g)
{
    for (const node *n = g->nodes; n < g->nodes + g->node_count; n++) {
        if (n->inputs.count == 0 || n->outputs.count == 0)
            continue;
        imply_inputs(m, n);
        const value *input = model_value(m, n->inputs.items[0]);
        value *output = model_edit_value(m, n->outputs.items[0]);
        if (!output->quantization && input->quantization && is_among(n->op, KEEPS_SCALE)) {
            output->dtype = input->dtype;
            output->quantization = input->quantization;
        }
    }
}

nnprobe_status caffe2_drop_unread_inputs(model *m, graph *g, nnprobe_error *err)
{
    bool *is_read = ARENA_NEW(&m->arena, bool, m->values.count);
    TRY_ALLOC(is_read, err);
    for (const node *n = g->nodes; n < g->nodes + g->node_count; n++)
        for (size_t i = 0; i < node_read_count(n); i++)
            is_read[node_read(n, i)] = true;
    for (size_t i = 0; i < g->outputs.count; i++)
        is_read[g->outputs.items[i]] = true;
    size_t kept = 0;
    for (size_t i = 0; i < g->inputs.count; i++) {
        value_id id = g->inputs.items[i];
        if (is_read[id] || model_value(m, id)->dtype != DTYPE_UNKNOWN)
            g->inputs.items[kept++] = id;
    }
    g->inputs.count = kept;
    return NNPROBE_OK;
}
