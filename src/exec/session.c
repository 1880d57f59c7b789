#include "exec/session.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "dialects/dialect.h"
#include "exec/hazards.h"
#include "exec/session_parts.h"

/* A variant may hold its own copies of constants, so only a few are kept. */
enum { PLAN_VARIANTS = 3 };
/* Nodes share locks, so that a session of many nodes starts at once. */
enum { CACHE_LOCKS = 256 };

typedef struct plan_cache {
    plan *variants[PLAN_VARIANTS]; /* The newest first. */
} plan_cache;

struct session {
    const model *model;
    arena arena;
    node_list *orders;       /* By graph. */
    const node **last_users; /* By value. */
    plan_cache *caches;      /* By serial. */
    pthread_mutex_t locks[CACHE_LOCKS];
    constants constants;
    state_list states;
    hazard_log hazards;
    size_t weight_budget;
    bool is_large;              /* Its matrices of floats would not fit that. */
    atomic_size_t weight_bytes; /* In the plans that are kept. */
};

static void note_use(session *s, const node *n, value_id id)
{
    const value *v = id == NO_VALUE ? NULL : model_value(s->model, id);
    if (v && v->owner == n->owner && !v->is_state)
        s->last_users[id] = n;
}

static void find_last_users(session *s, const graph *g)
{
    const node_list *order = &s->orders[g->index];
    for (size_t i = 0; i < order->count; i++) {
        const node *n = order->items[i];
        if (s->constants.is_folded[n->serial])
            continue;
        for (size_t j = 0; j < node_read_count(n); j++)
            note_use(s, n, node_read(n, j));
        for (size_t j = 0; j < n->outputs.count; j++)
            note_use(s, n, n->outputs.items[j]);
    }
    for (size_t i = 0; i < g->outputs.count; i++) {
        value_id id = g->outputs.items[i];
        if (id != NO_VALUE && model_value(s->model, id)->owner == g)
            s->last_users[id] = NULL;
    }
    for (size_t i = 0; i < g->updates.count; i++)
        if (g->updates.items[i].next != NO_VALUE)
            s->last_users[g->updates.items[i].next] = NULL;
}

/* Packed or dequantized weights are private memory, and may be many times the file's size. Layers
 * beyond this budget prepare theirs anew each time that they run. */
static size_t weight_budget_of(const model *m)
{
    const size_t least = (size_t)128 << 20;
    size_t stored = 0;
    for (size_t i = 0; i < m->files.count; i++)
        stored += m->files.items[i].contents.size;
    return max_size(stored / 4, least);
}

static bool has_more_floats_than(const model *m, size_t most)
{
    uint64_t count = 0;
    for (size_t i = 0; i < m->values.count && count <= most; i++) {
        const value *v = m->values.items[i];
        if (v->constant && v->shape.rank == 2 && dtype_is_float(v->dtype))
            count += v->constant->stored.size / dtype_size(v->dtype);
    }
    return count > most;
}

static nnprobe_status study_model(session *s, nnprobe_error *err)
{
    const model *m = s->model;
    s->orders = ARENA_NEW(&s->arena, node_list, m->graphs.count);
    s->last_users = ARENA_NEW(&s->arena, const node *, m->values.count);
    s->caches = ARENA_NEW(&s->arena, plan_cache, m->node_count);
    TRY_ALLOC(s->orders && s->last_users && s->caches, err);
    TRY(constants_init(&s->constants, m, err));
    for (size_t i = 0; i < m->graphs.count; i++) {
        TRY(graph_order(m, m->graphs.items[i], &s->arena, &s->orders[i], err));
        TRY(constants_find(&s->constants, &s->orders[i], err));
        find_last_users(s, m->graphs.items[i]);
    }
    return states_find(s, &s->arena, &s->states, err);
}

nnprobe_status session_create(const model *m, session **out, nnprobe_error *err)
{
    if (m->damage)
        return error_invalid(err, "only a part of it can be read");
    session *s = calloc(1, sizeof *s);
    TRY_ALLOC(s, err);
    s->model = m;
    for (size_t i = 0; i < CACHE_LOCKS; i++)
        s->locks[i] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    hazard_log_init(&s->hazards);
    s->weight_budget = weight_budget_of(m);
    s->is_large = has_more_floats_than(m, s->weight_budget / sizeof(float));
    nnprobe_status status = study_model(s, err);
    if (status == NNPROBE_OK)
        *out = s;
    else
        session_destroy(s);
    return status;
}

void session_destroy(session *s)
{
    if (!s)
        return;
    for (size_t i = 0; i < CACHE_LOCKS; i++)
        pthread_mutex_destroy(&s->locks[i]);
    for (size_t i = 0; s->caches && i < s->model->node_count; i++)
        for (size_t j = 0; j < PLAN_VARIANTS && s->caches[i].variants[j]; j++)
            plan_release(s->caches[i].variants[j]);
    constants_free(&s->constants);
    hazard_log_free(&s->hazards);
    arena_free(&s->arena);
    free(s);
}

const model *session_model(const session *s)
{
    return s->model;
}

const node_list *session_order(const session *s, const graph *g)
{
    return &s->orders[g->index];
}

const state_list *session_states(const session *s)
{
    return &s->states;
}

const constants *session_constants(const session *s)
{
    return &s->constants;
}

hazard_log *session_hazards(session *s)
{
    return &s->hazards;
}

const node *session_last_user(const session *s, value_id id)
{
    return s->last_users[id];
}

bool session_is_constant(const session *s, value_id id)
{
    return id != NO_VALUE && constants_has(&s->constants, id);
}

nnprobe_status session_constant(session *s, value_id id, tensor *out, nnprobe_error *err)
{
    return constants_fetch(&s->constants, id, out, err);
}

/* Counts `made` in the place of the oldest variant, unless that breaks the budget. Neighbours share
 * what they can. */
static bool make_room(session *s, const plan *made, plan *const *variants)
{
    enum { ALWAYS_KEPT = 1 << 16 };
    const plan *oldest = variants[PLAN_VARIANTS - 1];
    size_t size = plan_kept_bytes(made, variants[0]);
    size_t freed = oldest ? plan_kept_bytes(oldest, variants[PLAN_VARIANTS - 2]) : 0;
    size_t total = atomic_fetch_add(&s->weight_bytes, size) + size - freed;
    bool fits = size <= ALWAYS_KEPT || total <= s->weight_budget;
    atomic_fetch_sub(&s->weight_bytes, fits ? freed : size);
    return fits;
}

static nnprobe_status find_or_build(session *s, const node *n, const value_source *source,
                                    plan **out, nnprobe_error *err)
{
    plan **variants = s->caches[n->serial].variants;
    /* A copy of a node may have other attributes, so it neither uses the cache nor enters it. */
    bool is_copy = n != &n->owner->nodes[n->index];
    for (size_t i = 0; i < PLAN_VARIANTS && variants[i] && !is_copy; i++) {
        if (plan_fits(variants[i], source)) {
            *out = plan_share(variants[i]);
            return NNPROBE_OK;
        }
    }
    const rule *r;
    plan *made;
    TRY(dialect_rule(s->model, n, &r, err));
    TRY(plan_build(s->model, n, r, source, &made, err));
    nnprobe_status status = variants[0] ? plan_borrow_weights(made, variants[0], err) : NNPROBE_OK;
    status = status == NNPROBE_OK ? plan_prepare(made, source, s->is_large, err) : status;
    if (status != NNPROBE_OK) {
        plan_release(made);
        return status;
    }
    *out = made;
    if (is_copy || !make_room(s, made, variants))
        return NNPROBE_OK;
    plan_release(variants[PLAN_VARIANTS - 1]);
    memmove(variants + 1, variants, (PLAN_VARIANTS - 1) * sizeof *variants);
    variants[0] = plan_share(made);
    return NNPROBE_OK;
}

nnprobe_status session_plan(session *s, const node *n, const value_source *source, plan **out,
                            nnprobe_error *err)
{
    /* Held while building too, so that two threads do not pack the same weights. */
    pthread_mutex_t *lock = &s->locks[n->serial % CACHE_LOCKS];
    pthread_mutex_lock(lock);
    nnprobe_status status = find_or_build(s, n, source, out, err);
    pthread_mutex_unlock(lock);
    return status;
}
