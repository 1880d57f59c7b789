#include "analysis/quant/trials.h"

#include "base/numbers.h"
#include "ops/direct.h"

nnprobe_status trials_add_schemes(weight_trials *trials, const char *list, nnprobe_error *err)
{
    for (size_t length; *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        if (trials->scheme_count == MOST_SCHEMES)
            return error_argument(err, "at most %d schemes can be tried at once", MOST_SCHEMES);
        TRY(scheme_parse(list, length, &trials->schemes[trials->scheme_count++], err));
    }
    return trials->scheme_count ? NNPROBE_OK : error_argument(err, "no scheme is named");
}

static nnprobe_status load_by_channel(const survey *s, value_id id, int axis, tensor *out,
                                      nnprobe_error *err)
{
    tensor stored, real;
    TRY(survey_constant(s, id, &stored, err));
    nnprobe_status status = tensor_cast(&stored, DTYPE_FLOAT32, &real, err);
    tensor_release(&stored);
    TRY(status);
    permutation order = axis > 0 && axis < real.shape.rank
                            ? permutation_move(real.shape.rank, axis, 0)
                            : permutation_identity(real.shape.rank);
    status = tensor_transpose(&real, &order, out, err);
    tensor_release(&real);
    return status;
}

static nnprobe_status try_schemes(const weight_trials *trials, const tensor *weights,
                                  tried_weights *out, nnprobe_error *err)
{
    for (size_t i = 0, count = tensor_count(weights); i < count; i++)
        out->energy += square(((const float *)weights->data)[i]);
    if (!isfinite(out->energy))
        return error_invalid(err, "it holds NaN or infinity; see nnprobe check");
    for (size_t i = 0; i < trials->scheme_count; i++)
        TRY(scheme_try(&trials->schemes[i], weights, &out->outcomes[i], err));
    return NNPROBE_OK;
}

static nnprobe_status try_weights(weight_trials *trials, const scale_map *map, value_id id,
                                  int axis, nnprobe_error *err)
{
    survey *s = map->survey;
    value_facts known = survey_value(s, id);
    if (!scale_map_is_constant(map, id) || !dtype_is_float(known.dtype) ||
        map->values[id].source != NO_VALUE || !shape_is_known(&known.shape) ||
        shape_count(&known.shape) == 0)
        return NNPROBE_OK;
    const value *v = model_value(s->model, id);
    tried_weights result = {id, .size = stored_size(known.dtype, shape_count(&known.shape))};
    if (v->constant && property_find(&v->metadata, "layout"))
        result.size = v->constant->stored.size;
    tensor weights;
    TRY(load_by_channel(s, id, axis, &weights, err));
    nnprobe_status status = try_schemes(trials, &weights, &result, err);
    tensor_release(&weights);
    model_evict(s->model, v);
    TRY_AT(status, err, "tensor \"%s\"", v->name);
    TRY_ALLOC(LIST_PUSH(&s->arena, &trials->weights, result), err);
    return NNPROBE_OK;
}

nnprobe_status trials_run_on_nodes(weight_trials *trials, const scale_map *map,
                                   const node_list *chosen, nnprobe_error *err)
{
    survey *s = map->survey;
    bool *is_tried = ARENA_NEW(&s->arena, bool, s->model->values.count);
    TRY_ALLOC(is_tried, err);
    for (size_t i = 0; i < chosen->count; i++) {
        const node *n = chosen->items[i];
        scaled_layer layer = {.weights.id = NO_VALUE};
        if (!scale_map_layer(map, n, &layer) && operator_has(&map->conventions, n, OP_GATHERS))
            layer.weights.id = node_input(n, 0);
        value_id id = layer.weights.id;
        if (id == NO_VALUE || is_tried[id] || survey_value(s, id).shape.rank < 2)
            continue;
        is_tried[id] = true;
        TRY(try_weights(trials, map, id, layer.channel_axis, err));
    }
    return NNPROBE_OK;
}

nnprobe_status trials_run_on_values(weight_trials *trials, const scale_map *map,
                                    const id_list *chosen, nnprobe_error *err)
{
    for (size_t i = 0; i < chosen->count; i++)
        if (survey_value(map->survey, chosen->items[i]).shape.rank >= 2)
            TRY(try_weights(trials, map, chosen->items[i], 0, err));
    return NNPROBE_OK;
}
