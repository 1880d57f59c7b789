#include "analysis/compare/scale_fit.h"

#include <math.h>

#include "base/numbers.h"

enum { MOST_PARTNERS = 8, ENOUGH_POINTS = 8, DEEPEST_SEARCH = 3 };

/* For fitting stored = zero_point + real / scale. */
typedef struct line_sums {
    double count, real, stored, real_squared, stored_squared, product;
} line_sums;

static void range_of(const tensor *t, double *low, double *high)
{
    error_sums sums = {0};
    error_sums_add(&sums, t->data, t->data, tensor_count(t));
    *low = fmin(*low, sums.low);
    *high = fmax(*high, sums.high);
}

static void add_point(line_sums *s, double real, double stored)
{
    *s = (line_sums){s->count + 1,
                     s->real + real,
                     s->stored + stored,
                     s->real_squared + real * real,
                     s->stored_squared + stored * stored,
                     s->product + real * stored};
}

/* A clamp may have made the extremes, but they may also be all there is, as after a softmax. */
typedef struct points {
    line_sums all, inner;
} points;

static void add_points(const tensor *stored, const tensor *real, points *p)
{
    double low = INFINITY, high = -INFINITY;
    range_of(stored, &low, &high);
    const float *ours = stored->data, *theirs = real->data;
    for (size_t i = 0, count = tensor_count(stored); i < count; i++) {
        if (is_extreme(theirs[i]))
            continue;
        add_point(&p->all, theirs[i], ours[i]);
        if (ours[i] > low && ours[i] < high)
            add_point(&p->inner, theirs[i], ours[i]);
    }
}

typedef struct fitted_line {
    double misfit; /* The share of the variance that the line leaves. */
    double scale, zero_point;
} fitted_line;

static fitted_line fit_line(const line_sums *s)
{
    double n = fmax(s->count, 1);
    double real = s->real_squared - square(s->real) / n;
    double stored = s->stored_squared - square(s->stored) / n;
    double both = s->product - s->real * s->stored / n;
    if (!(real > 0 && stored > 0))
        return (fitted_line){INFINITY};
    /* The ratio of the spreads, unlike the slope, is still about right at a faulty node. */
    double scale = sqrt(real / stored);
    return (fitted_line){1 - fmax(both, 0) * both / (real * stored), scale,
                         (s->stored - s->real / scale) / n};
}

static nnprobe_status add_partner(trial_ground *ground, size_t probe, const pair *x,
                                  const tensor *stored, points *sums, nnprobe_error *err)
{
    const tensor *truth;
    tensor real;
    tensor_form form = real_form(&stored->shape);
    TRY(tape_get(&ground->probes[probe].reference, x->shadow.target, &truth, err));
    TRY(pair_to_candidate(ground->local.pairing, x, truth, &form, &real, err));
    add_points(stored, &real, sums);
    tensor_release(&real);
    return NNPROBE_OK;
}

static nnprobe_status best_line(trial_ground *ground, const region *own,
                                const partner_list *options, fitted_line *out, nnprobe_error *err)
{
    points sums[MOST_PARTNERS] = {0};
    size_t count = min_size(options->count, MOST_PARTNERS);
    for (size_t probe = 0; probe < ground->probe_count && count > 0; probe++) {
        tensor stored;
        TRY(trial_run_own(ground, own, probe, &stored, err));
        nnprobe_status status = NNPROBE_OK;
        for (size_t i = 0; i < count && status == NNPROBE_OK; i++)
            status = add_partner(ground, probe, &options->items[i].pair, &stored, &sums[i], err);
        tensor_release(&stored);
        TRY(status);
    }
    *out = (fitted_line){INFINITY};
    for (size_t i = 0; i < count; i++) {
        fitted_line line = fit_line(&sums[i].all), inner = fit_line(&sums[i].inner);
        if (sums[i].inner.count >= ENOUGH_POINTS && inner.misfit < 10 * line.misfit)
            line = inner;
        /* Among near equals, the likelier partner wins. */
        if (line.misfit < out->misfit / 2)
            *out = line;
    }
    return NNPROBE_OK;
}

/* Clamping, pooling, padding and joining keep the scale that they are given. */
static const quantization *kept_scale(const flow *f, const region *own)
{
    const node *maker = flow_producer(f, f->values[own->target].origin);
    value_id input = maker ? node_input(maker, 0) : NO_VALUE;
    if (input == NO_VALUE ||
        (flow_traits(f, maker)->lacks_scales && flow_traits(f, maker)->window.rank == 0) ||
        !f->values[input].carries_data ||
        flow_facts(f, input)->dtype != flow_facts(f, own->target)->dtype)
        return NULL;
    return flow_facts(f, input)->quantization;
}

static void set_scale(open_scale *s, double scale, double zero_point)
{
    dtype type = s->quantization.storage;
    s->scale = (float)fmin(fmax(scale, 1e-30), 1e30);
    s->zero_point =
        (int64_t)fmin(fmax(round(zero_point), (double)dtype_min(type)), (double)dtype_max(type));
}

nnprobe_status scale_fit_site(trial_ground *ground, const region *own, const partner_list *options,
                              nnprobe_error *err)
{
    const pairing *p = ground->local.pairing;
    open_scale *s = pairing_fits_scales(p) ? p->candidate->open_scales[own->target] : NULL;
    if (!s)
        return NNPROBE_OK;
    const quantization *kept = kept_scale(p->candidate, own);
    fitted_line line;
    set_scale(s, 1, 0);
    TRY(best_line(ground, own, options, &line, err));
    /* An average may move the zero point. */
    bool is_moved = kept && line.misfit < 0.01 &&
                    fabs(line.zero_point - (double)kept->zero_points[0]) > 2 &&
                    flow_traits(p->candidate, own->main_node)->lacks_scales;
    if (kept)
        set_scale(s, kept->scales[0], is_moved ? line.zero_point : (double)kept->zero_points[0]);
    else if (isfinite(line.misfit))
        set_scale(s, line.scale, line.zero_point);
    return NNPROBE_OK;
}

/* The first node that computes on an input's integers says which of them stands for 0. */
static double stated_zero_point(const flow *f, value_id id)
{
    while (id != NO_VALUE && f->values[id].users.count > 0) {
        const node *user = f->values[id].users.items[0];
        if (flow_traits(f, user)->lacks_scales)
            return flow_traits(f, user)->input_zero_point;
        id = user->outputs.items[0];
    }
    return 0;
}

/* Starts from the finest scale that holds the first samples. */
static nnprobe_status guess_input(trial_ground *ground, const pair *input, open_scale *s,
                                  nnprobe_error *err)
{
    const pairing *p = ground->local.pairing;
    double low = 0, high = 0, zero = stated_zero_point(p->candidate, input->own.target);
    for (size_t probe = 0; probe < ground->probe_count; probe++) {
        const tensor *given;
        tensor real;
        TRY(tape_get(&ground->probes[probe].reference, input->shadow.target, &given, err));
        tensor_form form = real_form(&given->shape);
        TRY(pair_to_candidate(p, input, given, &form, &real, err));
        range_of(&real, &low, &high);
        tensor_release(&real);
    }
    double below = zero - (double)dtype_min(s->quantization.storage);
    double above = (double)dtype_max(s->quantization.storage) - zero;
    double scale = fmax(below > 0 ? -low / below : 0, above > 0 ? high / above : 0);
    set_scale(s, scale > 0 ? scale : 1, zero);
    return NNPROBE_OK;
}

/* So many layers in, or else at the end, on the way from an input. */
static nnprobe_status find_telling_site(walk *w, value_id input, size_t layers, arena *a,
                                        region *own, partner_list *options, nnprobe_error *err)
{
    const flow *f = w->pairing->candidate;
    for (size_t i = f->model->main->inputs.count; i < f->sites.count; i++) {
        region next;
        partner_list found;
        TRY(partners_own_region(w->pairing, f->sites.items[i], a, &next, err));
        if (next.target == NO_VALUE || (options->count > 0 && own->layer_count >= layers))
            break;
        if (!id_list_has(&next.leaves, input))
            continue;
        TRY(partners_find(&w->search, &next, a, &found, err));
        if (found.count > 0) {
            *own = next;
            *options = found;
        }
    }
    return NNPROBE_OK;
}

typedef struct input_search {
    trial_ground *ground;
    open_scale *scale;
    region own;
    partner_list options;
} input_search;

static nnprobe_status misfit_at(input_search *s, double scale, double *out, nnprobe_error *err)
{
    fitted_line line;
    s->scale->scale = (float)scale;
    TRY(best_line(s->ground, &s->own, &s->options, &line, err));
    *out = line.misfit;
    return NNPROBE_OK;
}

/* Narrows around the best scale so far. `is_sharp` says if a tenth more or less fits far worse. */
static nnprobe_status narrow_down(input_search *s, double *best, bool *is_sharp, nnprobe_error *err)
{
    double least = INFINITY, misfit, finer, coarser;
    for (int round = 0; round < 5; round++) {
        int reach = round == 0 ? 6 : 2;
        double centre = *best, octaves = 0.5 / pow(3, round);
        for (int step = -reach; step <= reach; step++) {
            TRY(misfit_at(s, centre * exp2(step * octaves), &misfit, err));
            if (misfit < least) {
                least = misfit;
                *best = s->scale->scale;
            }
        }
    }
    TRY(misfit_at(s, *best / 1.1, &finer, err));
    TRY(misfit_at(s, *best * 1.1, &coarser, err));
    *is_sharp = fmin(finer, coarser) > 1.5 * least;
    return NNPROBE_OK;
}

/* Layers scale with their input, but their biases do not: only under the right scale do their
 * results lie on a line with the reference's. It goes no deeper than it must, since a fault on the
 * way would mislead it. */
static nnprobe_status search_input(walk *w, value_id input, open_scale *scale, arena *a,
                                   nnprobe_error *err)
{
    double kept = scale->scale;
    bool is_sharp = false;
    for (size_t layers = 1; layers <= DEEPEST_SEARCH && !is_sharp; layers++) {
        input_search s = {&w->ground, scale};
        double best = kept;
        TRY(find_telling_site(w, input, layers, a, &s.own, &s.options, err));
        if (s.options.count == 0 || (layers > 1 && s.own.layer_count < layers))
            break;
        TRY(narrow_down(&s, &best, &is_sharp, err));
        kept = is_sharp || layers == 1 ? best : kept;
    }
    scale->scale = (float)kept;
    return NNPROBE_OK;
}

/* A converter keeps the integers of a quantized input as they are. */
static const quantization *adopted_scale(const pairing *p, const pair *input)
{
    const quantization *theirs = flow_facts(p->reference, input->shadow.target)->quantization;
    bool is_alike = theirs && theirs->count == 1 &&
                    theirs->storage == flow_facts(p->candidate, input->own.target)->dtype;
    return is_alike ? theirs : NULL;
}

nnprobe_status scale_fit_inputs(walk *w, nnprobe_error *err)
{
    const pairing *p = w->pairing;
    for (size_t i = 0; i < p->pairs.count && pairing_fits_scales(p); i++) {
        const pair *input = p->pairs.items[i];
        open_scale *s = p->candidate->open_scales[input->own.target];
        const quantization *adopted = adopted_scale(p, input);
        if (s && adopted)
            set_scale(s, adopted->scales[0], (double)adopted->zero_points[0]);
        else if (s)
            TRY(guess_input(&w->ground, input, s, err));
    }
    for (size_t i = 0; i < p->pairs.count && pairing_fits_scales(p); i++) {
        const pair *input = p->pairs.items[i];
        open_scale *s = p->candidate->open_scales[input->own.target];
        if (!s || adopted_scale(p, input))
            continue;
        arena scratch = {0};
        nnprobe_status status = search_input(w, input->own.target, s, &scratch, err);
        arena_free(&scratch);
        TRY(status);
    }
    return NNPROBE_OK;
}
