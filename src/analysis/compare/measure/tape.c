#include "analysis/compare/measure/tape.h"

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
    run_destroy(t->run);
    *t = (tape){0};
}

static void keep(tape *t, const id_list *ids, value_id asked)
{
    for (size_t i = 0; i < ids->count; i++) {
        value_id id = ids->items[i];
        bool is_wanted = id != NO_VALUE && (t->wanted[id] || id == asked) && !t->held[id].data;
        if (is_wanted && run_peek(t->run, id))
            t->held[id] = tensor_share(run_peek(t->run, id));
    }
}

static void rewind_run(tape *t, value_id asked)
{
    const id_list *ids = &t->flow->model->main->inputs;
    run_reset(t->run);
    for (size_t i = 0; i < ids->count; i++)
        run_set(t->run, ids->items[i], &t->inputs[i]);
    keep(t, ids, asked);
}

void tape_start(tape *t, const tensor *inputs)
{
    tensors_release(t->held, t->flow->model->values.count);
    t->inputs = inputs;
    t->has_replayed = false;
    rewind_run(t, NO_VALUE);
}

void tape_forget_before(tape *t, size_t position)
{
    for (size_t id = 0; id < t->flow->model->values.count && !t->has_replayed; id++) {
        const flow_value *v = &t->flow->values[id];
        bool is_past = t->held[id].data && v->position > 0 && !v->is_output;
        for (size_t i = 0; is_past && i < v->users.count; i++)
            is_past = t->flow->node_positions[v->users.items[i]->index] < position;
        if (is_past)
            tensor_release(&t->held[id]);
    }
}

static nnprobe_status run_up_to(tape *t, value_id id, const tensor **out, nnprobe_error *err)
{
    const flow *f = t->flow;
    const node *next = run_next(t->run);
    *out = &t->held[id];
    if (t->held[id].data)
        return NNPROBE_OK;
    if (flow_is_constant(f, id) || run_peek(t->run, id))
        return run_get(t->run, id, &t->held[id], err);
    if (!next || f->node_positions[next->index] > f->values[id].position) {
        t->has_replayed = true;
        rewind_run(t, id);
    }
    while (!t->held[id].data) {
        next = run_next(t->run);
        if (!next)
            return error_invalid(err, "%s: tensor \"%s\" is never computed", f->model->path,
                                 flow_name(f, id));
        TRY_AT(run_step(t->run, err), err, "%s", f->model->path);
        keep(t, &next->outputs, id);
    }
    return NNPROBE_OK;
}

nnprobe_status tape_get(tape *t, value_id id, const tensor **out, nnprobe_error *err)
{
    if (t->lock)
        pthread_mutex_lock(t->lock);
    nnprobe_status status = run_up_to(t, id, out, err);
    if (t->lock)
        pthread_mutex_unlock(t->lock);
    return status;
}

void tape_drop(tape *t, value_id id)
{
    tensor_release(&t->held[id]);
}
