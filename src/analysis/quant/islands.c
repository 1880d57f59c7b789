/* The connected groups of nodes that compute in float inside a model that computes in integers. */
#include "analysis/quant/overview.h"

/* Of the sets that tensors are joined into. A tensor's own entry is 0 while it leads its set. */
static value_id leader_of(value_id *followed, value_id id)
{
    value_id leader = id;
    while (followed[leader])
        leader = followed[leader] - 1;
    while (id != leader) {
        value_id next = followed[id] - 1;
        followed[id] = leader + 1;
        id = next;
    }
    return leader;
}

/* Joins the node's float tensors, and gives one of them; or NO_VALUE. */
static value_id join_floats(const scale_map *map, const node *n, value_id *followed)
{
    value_id first = NO_VALUE;
    for (size_t i = 0; i < n->inputs.count + n->outputs.count; i++) {
        value_id id =
            i < n->inputs.count ? n->inputs.items[i] : n->outputs.items[i - n->inputs.count];
        if (id == NO_VALUE || scale_map_is_constant(map, id) || map->values[id].is_parameter ||
            !dtype_is_float(scale_map_working_type(map, id)))
            continue;
        value_id leader = leader_of(followed, id);
        if (first == NO_VALUE)
            first = leader;
        else if (leader != first)
            followed[leader] = first + 1;
    }
    return first;
}

static bool computes_in_integers(const scale_map *map)
{
    const graph *g = map->survey->graph;
    for (const node *n = g->nodes; n < g->nodes + g->node_count; n++) {
        value_id data = scale_map_data_input(map, n);
        scaled_layer layer;
        if (data != NO_VALUE && !scale_map_is_constant(map, data) &&
            (map->values[data].source != NO_VALUE || scale_map_layer(map, n, &layer)) &&
            dtype_is_integer(scale_map_working_type(map, data)))
            return true;
    }
    return false;
}

nnprobe_status find_float_islands(const scale_map *map, const node_list *chosen,
                                  quant_overview *out, nnprobe_error *err)
{
    survey *s = map->survey;
    if (!computes_in_integers(map))
        return NNPROBE_OK;
    value_id *followed = ARENA_NEW(&s->arena, value_id, s->model->values.count);
    value_id *members = ARENA_NEW(&s->arena, value_id, s->graph->node_count);
    size_t *numbers = ARENA_NEW(&s->arena, size_t, s->model->values.count); /* From 1. */
    TRY_ALLOC(followed && members && numbers, err);
    for (size_t i = 0; i < s->graph->node_count; i++)
        members[i] = join_floats(map, &s->graph->nodes[i], followed);
    for (size_t i = 0; i < chosen->count; i++) {
        const node *n = chosen->items[i];
        node_role role = scale_map_role(map, n);
        if (members[n->index] == NO_VALUE || n->outputs.count == 0 ||
            (role != ROLE_COMPUTE && role != ROLE_ACTIVATION))
            continue;
        size_t *number = &numbers[leader_of(followed, members[n->index])];
        if (*number == 0) {
            TRY_ALLOC(LIST_PUSH(&s->arena, &out->float_islands, (node_list){0}), err);
            *number = out->float_islands.count;
        }
        TRY_ALLOC(LIST_PUSH(&s->arena, &out->float_islands.items[*number - 1], n), err);
    }
    return NNPROBE_OK;
}
