#include "analysis/quant/claims.h"

#include "ops/direct.h"

static nnprobe_status add_claim(scale_map *map, const node *n, value_id id, const quantization *q,
                                nnprobe_error *err)
{
    if (id == NO_VALUE || !q || q->count == 0)
        return NNPROBE_OK;
    TRY_ALLOC(LIST_PUSH(&map->survey->arena, &map->claims, ((scale_claim){n, id, q})), err);
    return NNPROBE_OK;
}

/* A copy of a constant's elements as `type`; NULL if they cannot be had. */
static const void *copy_numbers(survey *s, value_id id, dtype type, size_t *count)
{
    nnprobe_error ignored;
    tensor loaded = {0}, cast = {0};
    const void *copy = NULL;
    if (id != NO_VALUE && survey_is_constant(s, id) &&
        survey_constant(s, id, &loaded, &ignored) == NNPROBE_OK &&
        tensor_cast(&loaded, type, &cast, &ignored) == NNPROBE_OK) {
        *count = tensor_count(&cast);
        copy = arena_copy(&s->arena, cast.data, *count, dtype_size(type));
    }
    tensor_release(&loaded);
    tensor_release(&cast);
    return copy;
}

static const int64_t *read_zero_points(survey *s, value_id id, size_t count)
{
    size_t stated = 1;
    const int64_t *given =
        id == NO_VALUE ? &(const int64_t){0} : copy_numbers(s, id, DTYPE_INT64, &stated);
    int64_t *all = ARENA_NEW(&s->arena, int64_t, count);
    if (!given || !all || (stated != 1 && stated != count))
        return NULL;
    for (size_t i = 0; i < count; i++)
        all[i] = given[i % stated];
    return all;
}

static int scale_axis(const scale_map *map, const node *n, value_id id)
{
    scaled_layer layer;
    if (scale_map_layer(map, n, &layer))
        return layer.weights.id == id ? layer.channel_axis : NO_AXIS;
    int rank = survey_value(map->survey, id).shape.rank;
    int64_t axis = node_integer(n, "axis", 1);
    return (int)(axis < 0 && axis >= -rank ? axis + rank : axis);
}

/* NULL unless the parameters are constants that fit each other. */
static const quantization *read_operands(scale_map *map, const node *n, const scale_convention *row,
                                         value_id id)
{
    survey *s = map->survey;
    value_id zero = node_input(n, (size_t)row->zero_point);
    quantization q = {.storage = survey_value(s, id).dtype,
                      .axis = scale_axis(map, n, id),
                      .block_size = node_integer(n, "block_size", 0)};
    if (q.storage == DTYPE_UNKNOWN)
        q.storage = zero == NO_VALUE ? DTYPE_UINT8 : survey_value(s, zero).dtype;
    q.scales = copy_numbers(s, node_input(n, (size_t)row->scale), DTYPE_FLOAT32, &q.count);
    q.zero_points = q.scales ? read_zero_points(s, zero, q.count) : NULL;
    /* A layer's data may have a scale per row, which has no axis of its own. */
    bool is_placed = q.count == 1 || q.axis != NO_AXIS;
    return q.zero_points && is_placed ? arena_copy(&s->arena, &q, 1, sizeof q) : NULL;
}

static void mark_parameter(scale_map *map, value_id id)
{
    if (id != NO_VALUE)
        map->values[id].is_parameter = true;
}

nnprobe_status add_claims(scale_map *map, const node *n, nnprobe_error *err)
{
    const node_traits *traits = survey_node(map->survey, n)->traits;
    TRY(add_claim(map, n, node_input(n, 0), traits->input_quantization, err));
    TRY(add_claim(map, n, node_first_output(n), traits->output_quantization, err));
    TRY(add_claim(map, n, node_first_output(n), traits->rounded_to, err));
    const operator_convention *known = convention_of(&map->conventions, n);
    for (size_t i = 0; i < known->scale_count; i++) {
        const scale_convention *row = known->scales[i];
        mark_parameter(map, node_input(n, (size_t)row->scale));
        mark_parameter(map, node_input(n, (size_t)row->zero_point));
        bool is_output = row->described == FIRST_OUTPUT;
        bool is_claimed = is_output ? traits->output_quantization != NULL
                                    : row->described == 0 && traits->input_quantization;
        value_id id = is_output ? node_first_output(n) : node_input(n, (size_t)row->described);
        if (!is_claimed && id != NO_VALUE)
            TRY(add_claim(map, n, id, read_operands(map, n, row, id), err));
    }
    return NNPROBE_OK;
}
