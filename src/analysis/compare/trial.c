#include "analysis/compare/trial.h"

#include <math.h>

#include "base/numbers.h"

/* More than one sample, in case the first is blank; all of them for a small tensor. */
static size_t probes_needed(const trial_ground *ground, const region *own)
{
    enum { PLENTY_OF_ELEMENTS = 16384 };
    const flow *f = ground->local.pairing->candidate;
    bool is_large = shape_count(&flow_facts(f, own->target)->shape) >= PLENTY_OF_ELEMENTS;
    return min_size(ground->probe_count, is_large ? 2 : MAX_PROBES);
}

static nnprobe_status measure_one(local_run *local, const pair *x, const region_result *own,
                                  sample_tapes *probe, arena *a, pair_stats *total,
                                  nnprobe_error *err)
{
    pair_stats sample;
    region_result shadow;
    TRY(pair_stats_create(local->pairing, x, a, &sample, err));
    TRY(local_run_shadow(local, x, own, probe, a, &shadow, err));
    nnprobe_status status = pair_stats_measure(local->pairing, x, own, &shadow, &sample, err);
    tensor_release(&shadow.real.tensor);
    pair_stats_merge(total, &sample);
    return status;
}

static nnprobe_status measure_probe(local_run *local, const partner *options, size_t count,
                                    sample_tapes *probe, arena *a, pair_stats *totals,
                                    nnprobe_error *err)
{
    region_result own;
    nnprobe_status status = local_run_own(local, &options[0].pair.own, probe, a, &own, err);
    for (size_t i = 0; i < count && status == NNPROBE_OK; i++)
        status = measure_one(local, &options[i].pair, &own, probe, a, &totals[i], err);
    tensor_release(&own.real.tensor);
    for (size_t i = 0; i < count; i++)
        local_run_clear(local, &options[i].pair);
    return status;
}

nnprobe_status trial_run_own(trial_ground *ground, const region *own, size_t probe, tensor *out,
                             nnprobe_error *err)
{
    arena scratch = {0};
    region_result result;
    nnprobe_status status =
        local_run_own(&ground->local, own, &ground->probes[probe], &scratch, &result, err);
    local_run_clear(&ground->local, &(pair){.own = *own});
    arena_free(&scratch);
    if (status == NNPROBE_OK)
        status = real_tensor_expand(&result.real, err);
    if (status != NNPROBE_OK)
        tensor_release(&result.real.tensor);
    *out = result.real.tensor;
    return status;
}

static nnprobe_status measure_all(trial_ground *ground, partner *options, size_t count, arena *a,
                                  nnprobe_error *err)
{
    pair_stats *totals = ARENA_NEW(a, pair_stats, count);
    TRY_ALLOC(totals, err);
    for (size_t i = 0; i < count; i++)
        TRY(pair_stats_create(ground->local.pairing, &options[i].pair, a, &totals[i], err));
    for (size_t i = 0; i < probes_needed(ground, &options[0].pair.own); i++)
        TRY(measure_probe(&ground->local, options, count, &ground->probes[i], a, totals, err));
    for (size_t i = 0; i < count; i++) {
        const pair_stats *s = &totals[i];
        options[i].excess = pair_stats_excess(s);
        options[i].residual = s->residual.error / fmax((double)s->residual.count, 1);
        options[i].error =
            s->local.error > 0 ? s->local.error / (s->local.signal + s->local.actual) : 0;
        options[i].is_shifted = pair_stats_explained(s, false) > 0.9;
        options[i].is_rescaled = !options[i].is_shifted && pair_stats_explained(s, true) > 0.98;
    }
    return NNPROBE_OK;
}

nnprobe_status trial_measure(trial_ground *ground, partner *options, size_t count,
                             nnprobe_error *err)
{
    if (count == 0)
        return NNPROBE_OK;
    arena scratch = {0};
    nnprobe_status status = measure_all(ground, options, count, &scratch, err);
    arena_free(&scratch);
    return status;
}

static bool is_better(const partner *a, const partner *b)
{
    if (partner_agrees(a) != partner_agrees(b))
        return partner_agrees(a);
    if (!partner_agrees(a) && a->is_parallel != b->is_parallel)
        return a->is_parallel;
    return partner_cost(a) < partner_cost(b);
}

void trial_sort(partner_list *options)
{
    partners_sort(options, is_better);
}

static bool is_likelier(const partner *a, const partner *b)
{
    return a->is_parallel && !b->is_parallel;
}

nnprobe_status trial_rank(trial_ground *ground, partner_list *options, nnprobe_error *err)
{
    enum { MOST_UNLIKELY = 6 };
    partners_sort(options, is_likelier);
    size_t likely = 0;
    while (likely < options->count && options->items[likely].is_parallel)
        likely++;
    TRY(trial_measure(ground, options->items, likely, err));

    size_t others = min_size(options->count - likely, MOST_UNLIKELY);
    for (size_t i = 0; i < likely; i++)
        if (partner_agrees(&options->items[i]))
            others = 0;
    if (others > 0)
        TRY(trial_measure(ground, options->items + likely, others, err));
    options->count = likely + others;
    trial_sort(options);
    return NNPROBE_OK;
}
