#include "analysis/compare/tape.h"

#include <stdlib.h>

nnprobe_status tape_create(const flow *f, const bool *wanted, thread_pool *pool, tape *out,
                           nnprobe_error *err)
{
    *out = (tape){.flow = f, .wanted = wanted};
    TRY_ALLOC(out->held = calloc(f->model->values.count + 1, sizeof *out->held), err);
    return run_create(f->session, pool, &out->run, err);
}

void tape_free(tape *t)
{
    if (t->held)
        tensors_release(t->held, t->flow->model->values.count);
    free(t->held);
    if (t->run)
        run_destroy(t->run);
    *t = (tape){0};
}

static void keep_wanted(tape *t, const id_list *ids)
{
    for (size_t i = 0; i < ids->count; i++) {
        value_id id = ids->items[i];
        const tensor *made = id != NO_VALUE && t->wanted[id] ? run_peek(t->run, id) : NULL;
        if (made && !(t->has_replayed && t->held[id].data))
            tensor_replace(&t->held[id], tensor_share(made));
    }
}

void tape_start(tape *t, const tensor *inputs)
{
    const id_list *ids = &t->flow->model->main->inputs;
    tensors_release(t->held, t->flow->model->values.count);
    t->has_forgotten = t->has_replayed = false;
    run_reset(t->run);
    for (size_t i = 0; i < ids->count; i++)
        run_set(t->run, ids->items[i], &inputs[i]);
    keep_wanted(t, ids);
}

/* Only a tape that holds all of its inputs can start over. */
static bool holds_inputs(const tape *t)
{
    const id_list *ids = &t->flow->model->main->inputs;
    for (size_t i = 0; i < ids->count; i++)
        if (!t->held[ids->items[i]].data)
            return false;
    return true;
}

void tape_forget_before(tape *t, size_t position)
{
    if (t->has_replayed || !holds_inputs(t))
        return;
    for (size_t id = 0; id < t->flow->model->values.count; id++) {
        const flow_value *v = &t->flow->values[id];
        bool is_past = t->held[id].data && v->position > 0 && !v->is_output;
        for (size_t i = 0; is_past && i < v->users.count; i++)
            is_past = t->flow->node_positions[v->users.items[i]->index] < position;
        if (is_past) {
            tensor_release(&t->held[id]);
            t->has_forgotten = true;
        }
    }
}

static bool is_gone(const tape *t, value_id id)
{
    const node *next = run_next(t->run);
    return !t->held[id].data &&
           (!next || t->flow->node_positions[next->index] > t->flow->values[id].position);
}

static void replay_if_passed(tape *t, value_id id)
{
    if (!t->has_forgotten || !is_gone(t, id))
        return;
    const id_list *inputs = &t->flow->model->main->inputs;
    run_reset(t->run);
    for (size_t i = 0; i < inputs->count; i++)
        run_set(t->run, inputs->items[i], &t->held[inputs->items[i]]);
    t->has_forgotten = false;
    t->has_replayed = true;
}

nnprobe_status tape_get(tape *t, value_id id, const tensor **out, nnprobe_error *err)
{
    const char *path = t->flow->model->path;
    replay_if_passed(t, id);
    while (!t->held[id].data) {
        const node *next = run_next(t->run);
        if (!next)
            return error_invalid(err, "%s: tensor \"%s\" is never computed", path,
                                 flow_name(t->flow, id));
        TRY_AT(run_step(t->run, err), err, "%s", path);
        keep_wanted(t, &next->outputs);
    }
    *out = &t->held[id];
    return NNPROBE_OK;
}

nnprobe_status tape_find(tape *t, value_id id, const tensor **out, nnprobe_error *err)
{
    *out = NULL;
    return t->wanted[id] && !is_gone(t, id) ? tape_get(t, id, out, err) : NNPROBE_OK;
}

void tape_drop(tape *t, value_id id)
{
    tensor_release(&t->held[id]);
}
