#include "analysis/compare/folded_layer.h"

#include "analysis/compare/rounding.h"
#include "analysis/compare/weights.h"
#include "analysis/diff/operators.h"
#include "base/numbers.h"

/* Every format has its operands in this order. */
enum { NORM_SCALE = 1, NORM_VARIANCE = 4 };

static bool is_foldable_norm(const flow *f, const node *n, size_t channels)
{
    if (!is_of_family(n, "batchnorm"))
        return false;
    const value_id operands[] = {node_input(n, NORM_SCALE), node_input(n, NORM_VARIANCE)};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (operands[i] == NO_VALUE || !session_is_constant(f->session, operands[i]) ||
            shape_count(&flow_facts(f, operands[i])->shape) != channels)
            return false;
    return true;
}

static nnprobe_status fold_norm(const flow *f, const node *norm, tensor *weights,
                                nnprobe_error *err)
{
    const attribute *stated = node_attribute(norm, node_attribute(norm, "eps") ? "eps" : "epsilon");
    double epsilon =
        stated && stated->kind == ATTRIBUTE_FLOATS && stated->count == 1 ? stated->floats[0] : 1e-5;
    tensor scale = {0}, variance = {0}, folded = {0};
    nnprobe_status status = weights_load(f, node_input(norm, NORM_SCALE), &scale, err);
    if (status == NNPROBE_OK)
        status = weights_load(f, node_input(norm, NORM_VARIANCE), &variance, err);
    if (status == NNPROBE_OK)
        status = tensor_new(DTYPE_FLOAT32, &weights->shape, &folded, err);
    for (size_t c = 0; status == NNPROBE_OK && c < tensor_count(&scale); c++) {
        size_t depth = tensor_count(weights) / tensor_count(&scale);
        double gain = *(const float *)tensor_at(&scale, c) /
                      sqrt(*(const float *)tensor_at(&variance, c) + epsilon);
        const float *in = tensor_at(weights, c * depth);
        float *out = tensor_at(&folded, c * depth);
        for (size_t i = 0; i < depth; i++)
            out[i] = (float)(in[i] * gain);
    }
    if (status == NNPROBE_OK)
        tensor_replace(weights, folded);
    tensor_release(&scale);
    tensor_release(&variance);
    return status;
}

/* Folding is for float weights only, whose rounding does not scale with it. */
nnprobe_status folded_layer_load(const flow *f, const region *r, const node *layer, bool may_fold,
                                 folded_layer *out, nnprobe_error *err)
{
    *out = (folded_layer){layer, .is_whole = r->last_layer == layer && r->layer_count == 1};
    TRY(weights_of_layer(f, layer, &out->weights, err));
    const constant_rounding *stored = &f->constant_rounding[layer->index];
    const node *next = flow_next_step(f, layer->outputs.items[0]);
    if (!may_fold || stored->is_reduced || !next || next != r->main_node ||
        !is_foldable_norm(f, next, stored->channels))
        return NNPROBE_OK;
    out->is_whole = r->layer_count == 1;
    return fold_norm(f, next, &out->weights, err);
}
