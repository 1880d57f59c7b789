#include "analysis/compare/flow.h"

#include <math.h>

#include "analysis/compare/rounding.h"
#include "analysis/diff/operators.h"

bool flow_passes_through(const flow *f, const node *n)
{
    node_role role = flow_traits(f, n)->role;
    return (role == ROLE_VIEW || role == ROLE_CONVERT) && node_input(n, 0) != NO_VALUE;
}

bool flow_is_layer(const flow *f, const node *n)
{
    const layer_traits *layer = &flow_traits(f, n)->layer;
    return layer->present && session_is_constant(f->session, node_input(n, layer->weight_input));
}

const node *flow_next_step(const flow *f, value_id id)
{
    while (id != NO_VALUE && f->values[id].users.count == 1 && !f->values[id].is_output) {
        const node *user = f->values[id].users.items[0];
        if (!flow_passes_through(f, user))
            return user;
        id = user->outputs.items[0];
    }
    return NULL;
}

bool flow_awaits_relu(const flow *f, value_id id)
{
    const node *next = flow_next_step(f, id);
    return next && flow_traits(f, next)->role == ROLE_ACTIVATION &&
           flow_traits(f, next)->clamp_low == 0;
}

bool flow_adds_constant(const flow *f, const node *n)
{
    if (n->inputs.count != 2 || !is_of_family(n, "add"))
        return false;
    for (size_t i = 0; i < 2; i++) {
        value_id id = n->inputs.items[i];
        if (id != NO_VALUE && session_is_constant(f->session, id) &&
            shape_squeeze(&flow_facts(f, id)->shape).rank <= 1)
            return true;
    }
    return false;
}

const node *flow_separate_bias(const flow *f, const node *layer)
{
    const node *next = flow_next_step(f, layer->outputs.items[0]);
    int position = flow_traits(f, layer)->layer.bias_input;
    bool has_bias = position >= 0 && node_input(layer, (size_t)position) != NO_VALUE;
    return next && !has_bias && flow_adds_constant(f, next) ? next : NULL;
}

bool flow_are_kin(const flow *f, const node *n, const flow *other, const node *theirs)
{
    return (flow_traits(f, n)->layer.present && flow_traits(other, theirs)->layer.present) ||
           strcmp(operator_family(n).text, operator_family(theirs).text) == 0;
}

int flow_channel_axis(const flow *f, value_id id)
{
    const permutation *layout = &f->values[id].layout;
    if (layout->rank > 1)
        return permutation_inverse(layout).axes[1];
    return flow_facts(f, id)->shape.rank - 1;
}

static bool reads_data(const flow *f, const node *n)
{
    if (flow_traits(f, n)->role == ROLE_SHAPE)
        return false;
    for (size_t i = 0; i < node_read_count(n); i++)
        if (node_read(n, i) != NO_VALUE && f->values[node_read(n, i)].carries_data)
            return true;
    return false;
}

static void mark_data(flow *f)
{
    const graph *g = f->model->main;
    for (size_t i = 0; i < g->inputs.count; i++)
        f->values[g->inputs.items[i]].carries_data = true;
    for (size_t i = 0; i < g->outputs.count; i++)
        f->values[g->outputs.items[i]].is_output = true;
    for (size_t place = 0; place < f->order->count; place++) {
        const node *n = f->order->items[place];
        bool carries_data = reads_data(f, n);
        f->node_positions[n->index] = place + 1;
        for (size_t i = 0; i < n->outputs.count; i++) {
            if (n->outputs.items[i] == NO_VALUE)
                continue;
            f->values[n->outputs.items[i]].position = place + 1;
            f->values[n->outputs.items[i]].carries_data = carries_data;
        }
    }
}

/* Backwards, so that nodes whose results nothing needs become nobody's users. */
static nnprobe_status link_users(flow *f, nnprobe_error *err)
{
    for (size_t place = f->order->count; place-- > 0;) {
        const node *n = f->order->items[place];
        bool is_needed = false;
        for (size_t i = 0; i < n->outputs.count; i++) {
            if (n->outputs.items[i] == NO_VALUE)
                continue;
            flow_value *made = &f->values[n->outputs.items[i]];
            made->carries_data &= made->is_output || made->users.count > 0;
            is_needed |= made->carries_data;
        }
        for (size_t i = 0; is_needed && i < node_read_count(n); i++) {
            if (node_read(n, i) == NO_VALUE)
                continue;
            node_list *users = &f->values[node_read(n, i)].users;
            if (users->count == 0 || users->items[users->count - 1] != n)
                TRY_ALLOC(LIST_PUSH(&f->arena, users, n), err);
        }
    }
    return NNPROBE_OK;
}

permutation flow_layout_of(channel_order channels, int rank)
{
    return rank > 2 ? permutation_move(rank, 1, channels == CHANNELS_FIRST ? 1 : rank - 1)
                    : (permutation){0};
}

static permutation layout_after(const flow *f, const node *n, const shape *result)
{
    const node_traits *traits = flow_traits(f, n);
    if (traits->channels != CHANNELS_UNKNOWN && result->rank > 2)
        return flow_layout_of(traits->channels, result->rank);
    if (traits->layer.present)
        return (permutation){0};
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id id = n->inputs.items[i];
        if (id == NO_VALUE || f->values[id].layout.rank != result->rank)
            continue;
        const permutation *before = &f->values[id].layout;
        if (traits->role != ROLE_VIEW)
            return *before;
        if (traits->transpose.rank != result->rank)
            return shape_equal(&flow_facts(f, id)->shape, result) ? *before : (permutation){0};
        permutation after = {.rank = result->rank};
        for (int axis = 0; axis < after.rank; axis++)
            after.axes[axis] = before->axes[traits->transpose.axes[axis]];
        return after;
    }
    return (permutation){0};
}

static bool holds_reals(const value_facts *known)
{
    return known->quantization || dtype_is_float(known->dtype);
}

static void describe_source(flow *f, value_id id)
{
    const value_facts *known = flow_facts(f, id);
    f->values[id].origin = id;
    f->values[id].grid = flow_own_grid(f, id);
    f->values[id].precision = dtype_precision(known->dtype);
    f->values[id].is_site = holds_reals(known);
}

static void describe_result(flow *f, const node *n, value_id id)
{
    flow_value *made = &f->values[id];
    describe_source(f, id);
    made->layout = layout_after(f, n, &flow_facts(f, id)->shape);
    if (!flow_passes_through(f, n) || id != n->outputs.items[0])
        return;
    const flow_value *before = &f->values[n->inputs.items[0]];
    if (!before->carries_data || !holds_reals(flow_facts(f, n->inputs.items[0])))
        return;
    made->origin = before->origin;
    shape bare = shape_squeeze(&flow_facts(f, id)->shape);
    shape bare_before = shape_squeeze(&flow_facts(f, n->inputs.items[0])->shape);
    bool transposes = flow_traits(f, n)->transpose.rank > 0;
    made->is_reshaped = before->is_reshaped || (!transposes && !shape_equal(&bare, &bare_before));
    made->is_regrouped = before->is_regrouped || (transposes && before->is_reshaped);
    if (made->grid) {
        made->is_site = !quantization_equal(made->grid, before->grid);
    } else {
        made->is_site = made->precision > fmax(before->precision, dtype_precision(DTYPE_FLOAT32));
        made->grid = before->grid;
        made->precision = fmax(made->precision, before->precision);
    }
}

/* In a Q/DQ model, a float result that only goes on to a quantizer never exists on the device. So
 * it is with a layer's result before an activation, which the device fuses. */
static bool is_taken_over_by_quantizer(const flow *f, value_id id)
{
    bool may_fuse = true;
    for (const flow_value *v = &f->values[id]; !v->grid; v = &f->values[id]) {
        if (v->is_output || v->users.count != 1)
            return false;
        const node *user = v->users.items[0];
        if (node_input(user, 0) != id || user->outputs.items[0] == NO_VALUE)
            return false;
        if (!flow_passes_through(f, user)) {
            if (!may_fuse || flow_traits(f, user)->role != ROLE_ACTIVATION)
                return false;
            may_fuse = false;
        }
        id = user->outputs.items[0];
    }
    return true;
}

static nnprobe_status find_sites(flow *f, nnprobe_error *err)
{
    const id_list *inputs = &f->model->main->inputs;
    id_list results = {0};
    for (size_t i = 0; i < inputs->count; i++) {
        describe_source(f, inputs->items[i]);
        f->values[inputs->items[i]].is_site = true;
        TRY_ALLOC(LIST_PUSH(&f->arena, &f->sites, inputs->items[i]), err);
    }
    for (size_t place = 0; place < f->order->count; place++) {
        const node *n = f->order->items[place];
        for (size_t i = 0; i < n->outputs.count; i++) {
            value_id id = n->outputs.items[i];
            if (id == NO_VALUE || !f->values[id].carries_data || flow_producer(f, id) != n)
                continue;
            describe_result(f, n, id);
            TRY_ALLOC(LIST_PUSH(&f->arena, &results, id), err);
        }
    }
    for (size_t i = 0; i < results.count; i++) {
        flow_value *v = &f->values[results.items[i]];
        if (v->is_site && !v->grid && is_taken_over_by_quantizer(f, results.items[i]))
            v->is_site = false;
        v->is_site |= v->is_output;
        if (v->is_site)
            TRY_ALLOC(LIST_PUSH(&f->arena, &f->sites, results.items[i]), err);
    }
    return NNPROBE_OK;
}

nnprobe_status flow_build(session *s, const tensor *inputs, thread_pool *pool, flow *out,
                          nnprobe_error *err)
{
    const model *m = session_model(s);
    *out = (flow){.session = s, .model = m, .order = session_order(s, m->main)};
    TRY(facts_observe(s, inputs, pool, &out->facts, err));
    out->values = ARENA_NEW(&out->arena, flow_value, m->values.count);
    out->node_positions = ARENA_NEW(&out->arena, size_t, m->main->node_count);
    TRY_ALLOC(out->values && out->node_positions, err);
    if (open_scales_first_node(&out->facts))
        TRY(open_scales_assign(&out->facts, &out->arena, &out->open_scales, err));
    mark_data(out);
    TRY(link_users(out, err));
    TRY(find_sites(out, err));
    return rounding_study_constants(out, err);
}

void flow_free(flow *f)
{
    facts_free(&f->facts);
    arena_free(&f->arena);
}
