#include "analysis/sensitivity/sensitivity.h"

#include <stdlib.h>

#include "analysis/compare/measure/float_layers.h"
#include "analysis/sensitivity/mix_series.h"

typedef struct search {
    arena arena;
    const study *study;
    sensitivity *result;
    bool *chosen; /* By pair. */
} search;

static nnprobe_status list_layers(const study *s, arena *a, sensitivity *out, nnprobe_error *err)
{
    const pairing *p = &s->pairing;
    for (size_t i = 0; i < p->pairs.count; i++) {
        const pair *x = p->pairs.items[i];
        out->has_reduced_ports |= is_kept_port(p, x);
        if (!can_stay_float(p, x))
            continue;
        sensitive_layer layer = {i, side_node(&s->sides[CANDIDATE], pair_own(x)->main_node)};
        for (size_t j = 0; j < pair_shadow(x)->nodes.count; j++) {
            const node *n = pair_shadow(x)->nodes.items[j];
            if (!flow_passes_through(p->flows[REFERENCE], n))
                TRY_ALLOC(LIST_PUSH(a, &layer.reference_nodes, side_node(&s->sides[REFERENCE], n)),
                          err);
        }
        TRY_ALLOC(LIST_PUSH(a, &out->layers, layer), err);
    }
    return NNPROBE_OK;
}

static void choose_first(search *s, size_t count)
{
    for (size_t i = 0; i < s->result->layers.count; i++)
        s->chosen[s->result->layers.items[i].pair] = i < count;
}

static nnprobe_status plan_chosen(void *context, size_t mix, mix_step *steps, nnprobe_error *err)
{
    (void)mix;
    const search *s = context;
    return plan_float_layers(&s->study->pairing, s->chosen, SIZE_MAX, steps, err);
}

/* With the chosen layers in float. */
static nnprobe_status measure(search *s, double *sqnr_db, nnprobe_error *err)
{
    return mix_series_measure(s->study, &(mix_series){1, 1, plan_chosen, s}, sqnr_db, err);
}

/* The bases, and then each of them with one layer after another the other way. */
enum { NONE_IN_FLOAT, ALL_IN_FLOAT, BASES };

static size_t toggling_mix(const search *s, size_t base, size_t layer)
{
    return BASES + base * s->result->layers.count + layer;
}

/* All layers are chosen. */
static nnprobe_status plan_toggled(void *context, size_t mix, mix_step *steps, nnprobe_error *err)
{
    const search *s = context;
    size_t count = s->result->layers.count, base = mix < BASES ? mix : (mix - BASES) / count;
    size_t toggled = mix < BASES ? SIZE_MAX : s->result->layers.items[(mix - BASES) % count].pair;
    return plan_float_layers(&s->study->pairing, base == ALL_IN_FLOAT ? s->chosen : NULL, toggled,
                             steps, err);
}

static nnprobe_status measure_each(search *s, nnprobe_error *err)
{
    sensitivity *found = s->result;
    size_t count = found->layers.count, mixes = BASES * (1 + count);
    double *db = ARENA_NEW(&s->arena, double, mixes), *kl = ARENA_NEW(&s->arena, double, mixes);
    TRY_ALLOC(db && kl, err);
    choose_first(s, count);
    TRY(mix_series_measure(s->study, &(mix_series){mixes, BASES, plan_toggled, s, .kl = kl}, db,
                           err));
    found->baseline_sqnr_db = db[NONE_IN_FLOAT];
    found->baseline_kl = kl[NONE_IN_FLOAT];
    found->all_float_sqnr_db = db[ALL_IN_FLOAT];
    found->all_float_kl = kl[ALL_IN_FLOAT];
    for (size_t i = 0; i < count; i++) {
        sensitive_layer *layer = &found->layers.items[i];
        layer->float_sqnr_db = db[toggling_mix(s, NONE_IN_FLOAT, i)];
        layer->float_kl = kl[toggling_mix(s, NONE_IN_FLOAT, i)];
        layer->alone_sqnr_db = db[toggling_mix(s, ALL_IN_FLOAT, i)];
        layer->alone_kl = kl[toggling_mix(s, ALL_IN_FLOAT, i)];
    }
    return NNPROBE_OK;
}

static int order_of(double first, double second, const sensitive_layer *a, const sensitive_layer *b)
{
    if (first != second)
        return first < second ? -1 : 1;
    return a->pair < b->pair ? -1 : a->pair > b->pair;
}

static int most_regained_first(const void *left, const void *right)
{
    const sensitive_layer *a = left, *b = right;
    return order_of(-a->float_sqnr_db, -b->float_sqnr_db, a, b);
}

static int least_kl_first(const void *left, const void *right)
{
    const sensitive_layer *a = left, *b = right;
    return order_of(a->float_kl, b->float_kl, a, b);
}

static int noisiest_first(const void *left, const void *right)
{
    const sensitive_layer *a = left, *b = right;
    return order_of(a->alone_sqnr_db, b->alone_sqnr_db, a, b);
}

/* Chooses the layers up to a place in their order that reaches the target, by bisection. */
static nnprobe_status choose_enough(search *s, size_t *count, double *sqnr_db, nnprobe_error *err)
{
    *count = s->result->layers.count;
    *sqnr_db = s->result->all_float_sqnr_db;
    for (size_t too_few = 0; too_few + 1 < *count;) {
        size_t middle = too_few + (*count - too_few) / 2;
        choose_first(s, middle);
        double reached;
        TRY(measure(s, &reached, err));
        if (reached >= s->result->target_sqnr_db) {
            *count = middle;
            *sqnr_db = reached;
        } else {
            too_few = middle;
        }
    }
    choose_first(s, *count);
    return NNPROBE_OK;
}

/* The last chosen layer is known to be needed. */
static nnprobe_status drop_needless(search *s, size_t *count, double *sqnr_db, nnprobe_error *err)
{
    for (size_t i = *count - 1; i-- > 0;) {
        bool *is_chosen = &s->chosen[s->result->layers.items[i].pair];
        *is_chosen = false;
        double reached;
        TRY(measure(s, &reached, err));
        *is_chosen = reached < s->result->target_sqnr_db;
        if (!*is_chosen) {
            --*count;
            *sqnr_db = reached;
        }
    }
    return NNPROBE_OK;
}

/* A tensor between two layers is only freed with both, so what each regains alone can mislead. The
 * noise that each makes alone gives a second order to try. */
static nnprobe_status find_set(search *s, nnprobe_error *err)
{
    int (*const orders[])(const void *, const void *) = {most_regained_first, noisiest_first};
    sensitivity *found = s->result;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < sizeof orders / sizeof *orders && fewest > 1; i++) {
        size_t count;
        double sqnr_db;
        qsort(found->layers.items, found->layers.count, sizeof(sensitive_layer), orders[i]);
        TRY(choose_enough(s, &count, &sqnr_db, err));
        TRY(drop_needless(s, &count, &sqnr_db, err));
        if (count > fewest || (count == fewest && sqnr_db <= found->chosen_sqnr_db))
            continue;
        fewest = count;
        found->chosen_sqnr_db = sqnr_db;
        for (size_t j = 0; j < found->layers.count; j++)
            found->layers.items[j].is_chosen = s->chosen[found->layers.items[j].pair];
    }
    return NNPROBE_OK;
}

nnprobe_status list_marked_nodes(const model *m, const bool *marks, arena *a, node_list *out,
                                 nnprobe_error *err)
{
    for (size_t i = 0; i < m->graphs.count; i++) {
        const graph *g = m->graphs.items[i];
        for (size_t k = 0; k < g->node_count; k++)
            TRY_ALLOC(!marks[g->nodes[k].serial] || LIST_PUSH(a, out, &g->nodes[k]), err);
    }
    return NNPROBE_OK;
}

/* Some quantizers would quantize a pooling or a reshape between two float layers. */
static nnprobe_status list_excluded(const search *s, arena *a, nnprobe_error *err)
{
    const pairing *p = &s->study->pairing;
    const side *theirs = &s->study->sides[REFERENCE];
    sensitivity *found = s->result;
    mix_step *steps = ARENA_NEW(a, mix_step, p->pairs.count);
    bool *is_excluded = ARENA_NEW(a, bool, theirs->model->node_count);
    TRY_ALLOC(steps && is_excluded, err);
    for (size_t i = 0; i < found->layers.count; i++)
        s->chosen[found->layers.items[i].pair] = found->layers.items[i].is_chosen;
    TRY(plan_float_layers(p, s->chosen, SIZE_MAX, steps, err));
    for (size_t i = 0; i < p->pairs.count; i++) {
        const node_list *nodes = &pair_shadow(p->pairs.items[i])->nodes;
        bool is_float =
            s->chosen[i] || (steps[i].runs_theirs && pair_own(p->pairs.items[i])->is_reduced);
        for (size_t j = 0; is_float && j < nodes->count; j++) {
            const node *n = side_node(theirs, nodes->items[j]);
            if (n)
                is_excluded[n->serial] = true;
        }
    }
    return list_marked_nodes(theirs->model, is_excluded, a, &found->excluded, err);
}

/* What a layer regains among the others' errors is mostly chance on few tokens, so each tensor is
 * charged what its layers cost alone. Tied embeddings have two. */
static nnprobe_status advise_widening(search *s, arena *a, nnprobe_error *err)
{
    const side *ours = &s->study->sides[CANDIDATE];
    sensitivity *found = s->result;
    double *costs = ARENA_NEW(&s->arena, double, ours->model->values.count);
    TRY_ALLOC(costs, err);
    for (size_t i = 0; i < found->layers.count; i++) {
        const sensitive_layer *layer = &found->layers.items[i];
        const node_list *nodes = &pair_own(s->study->pairing.pairs.items[layer->pair])->nodes;
        id_list weights = {0};
        for (size_t j = 0; j < nodes->count; j++) {
            for (size_t k = 0; k < nodes->items[j]->inputs.count; k++) {
                value_id id = side_value(ours, nodes->items[j]->inputs.items[k]);
                if (id != NO_VALUE && block_rung_of(model_value(ours->model, id)).type)
                    TRY_ALLOC(LIST_PUSH(&s->arena, &weights, id), err);
            }
        }
        for (size_t k = 0; k < weights.count; k++)
            costs[weights.items[k]] +=
                fmax(layer->alone_kl - found->all_float_kl, 0) / (double)weights.count;
    }
    return widening_advise(ours->model, costs, a, &found->widening, err);
}

static nnprobe_status run_search(search *s, arena *a, nnprobe_error *err)
{
    sensitivity *found = s->result;
    s->chosen = ARENA_NEW(&s->arena, bool, s->study->pairing.pairs.count);
    TRY_ALLOC(s->chosen, err);
    TRY(measure_each(s, err));
    double target = found->target_sqnr_db;
    found->chosen_sqnr_db = found->baseline_sqnr_db;
    found->is_reached = fmax(found->baseline_sqnr_db, found->all_float_sqnr_db) >= target;
    if (found->layers.count == 0)
        return NNPROBE_OK;
    if (target >= 0 && found->is_reached && found->baseline_sqnr_db < target)
        TRY(find_set(s, err));
    bool has_kl = !isnan(found->baseline_kl);
    qsort(found->layers.items, found->layers.count, sizeof(sensitive_layer),
          has_kl ? least_kl_first : most_regained_first);
    if (has_kl)
        TRY(advise_widening(s, a, err));
    return list_excluded(s, a, err);
}

nnprobe_status sensitivity_measure(const study *whole, double target_sqnr_db, arena *a,
                                   sensitivity *out, nnprobe_error *err)
{
    *out = (sensitivity){.target_sqnr_db = target_sqnr_db};
    TRY(list_layers(whole, a, out, err));
    search s = {.study = whole, .result = out};
    nnprobe_status status = run_search(&s, a, err);
    arena_free(&s.arena);
    return status;
}
