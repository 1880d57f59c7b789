#include "analysis/quant/overview.h"

#include <stdlib.h>

static void count_levels(const tensor *t, dtype type, uint64_t *counts, level_use *out)
{
    size_t total = tensor_count(t);
    uint64_t mask = out->levels - 1;
    if (dtype_size(t->dtype) == 1)
        for (size_t i = 0; i < total; i++)
            counts[((const uint8_t *)t->data)[i] & mask]++;
    else
        for (size_t i = 0; i < total; i++)
            counts[(uint64_t)tensor_integer_at(t, i) & mask]++;
    for (uint64_t level = 0; level < out->levels; level++)
        out->used += counts[level] > 0;
    uint64_t low = counts[(uint64_t)dtype_min(type) & mask];
    /* Symmetric weights leave the most negative level out, so their limit is the next. */
    if (low == 0 && dtype_min(type) < 0)
        low = counts[(uint64_t)(dtype_min(type) + 1) & mask];
    out->share_at_limits = total ? (double)(low + counts[dtype_max(type)]) / (double)total : 0;
}

static nnprobe_status measure_levels(const scale_map *map, const scaled_operand *weights,
                                     level_use *out, nnprobe_error *err)
{
    tensor t;
    if (dtype_bits(weights->type) > 16 || scale_map_load(map, weights, &t, err) != NNPROBE_OK)
        return NNPROBE_OK;
    out->levels = UINT64_C(1) << dtype_bits(weights->type);
    uint64_t *counts = calloc(out->levels, sizeof *counts);
    nnprobe_status status = counts ? NNPROBE_OK : error_no_memory(err);
    if (counts)
        count_levels(&t, weights->type, counts, out);
    free(counts);
    tensor_release(&t);
    model_evict(map->survey->model, model_value(map->survey->model, weights->stored));
    return status;
}

static bool is_quantized(const scaled_operand *operand)
{
    return operand->quantization || dtype_in(operand->type, DTYPE_RANGE(DTYPE_INT2, DTYPE_UINT16));
}

static nnprobe_status add_node(const scale_map *map, const node *n, quant_overview *out,
                               nnprobe_error *err)
{
    quantized_node made = {n};
    scaled_layer *operands = &made.operands;
    made.is_layer = scale_map_layer(map, n, operands);
    if (made.is_layer && !is_quantized(&operands->weights) && !is_quantized(&operands->input)) {
        out->float_layers++;
        return NNPROBE_OK;
    }
    if (made.is_layer) {
        TRY(measure_levels(map, &operands->weights, &made.weight_use, err));
    } else {
        scaled_operand none = scale_map_read(map, NO_VALUE);
        *operands = (scaled_layer){scale_map_read(map, scale_map_data_input(map, n)), none, none,
                                   scale_map_written(map, node_first_output(n)), NO_AXIS};
        node_role role = scale_map_role(map, n);
        if (!operands->input.quantization || !operands->output.quantization ||
            (role != ROLE_COMPUTE && role != ROLE_ACTIVATION))
            return NNPROBE_OK;
    }
    TRY_ALLOC(LIST_PUSH(&map->survey->arena, &out->nodes, made), err);
    return NNPROBE_OK;
}

static bool requantizes(const scale_map *map, const requantization *r)
{
    if (operator_has(&map->conventions, r->node, OP_REQUANTIZES))
        return true;
    return scale_map_role(map, r->node) == ROLE_CONVERT && r->from.quantization &&
           r->to.quantization && r->to.stored == r->to.id &&
           !scales_agree(r->from.quantization, r->to.quantization);
}

nnprobe_status quant_overview_of(const scale_map *map, const node_list *chosen, quant_overview *out,
                                 nnprobe_error *err)
{
    survey *s = map->survey;
    *out = (quant_overview){0};
    for (size_t i = 0; i < chosen->count; i++) {
        const node *n = chosen->items[i];
        if (survey_is_folded(s, n))
            continue;
        size_t described = out->nodes.count + out->float_layers;
        TRY(add_node(map, n, out, err));
        if (survey_node(s, n)->problem && s->model->dialect != DIALECT_NONE &&
            described == out->nodes.count + out->float_layers)
            TRY_ALLOC(LIST_PUSH(&s->arena, &out->unplanned, n), err);
        requantization change = {n, scale_map_read(map, node_input(n, 0)),
                                 scale_map_read(map, node_first_output(n))};
        if (requantizes(map, &change))
            TRY_ALLOC(LIST_PUSH(&s->arena, &out->requantizations, change), err);
    }
    TRY(find_float_islands(map, chosen, out, err));
    return find_observers(s, out, err);
}
