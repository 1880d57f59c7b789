#include "analysis/compare/measure/rig.h"

#include "analysis/compare/measure/twin.h"
#include "analysis/compare/outputs/gauge.h"
#include "analysis/compare/policy.h"
#include "base/numbers.h"

nnprobe_status rig_create(const pairing *p, thread_pool *pool, rig *out, nnprobe_error *err)
{
    *out = (rig){p, pool};
    for (int which = 0; which < SIDES; which++) {
        TRY(run_create(p->flows[which]->session, pool, &out->runs[which], err));
        TRY(run_create(p->flows[which]->session, pool, &out->twins[which], err));
    }
    return NNPROBE_OK;
}

static void results_release(results *values)
{
    tensor_release(&values->actual.tensor);
    tensor_release(&values->expected);
}

void rig_clear(rig *r)
{
    for (int which = 0; r->pair && which < SIDES; which++)
        region_clear(&r->pair->regions[which], r->runs[which]);
    results_release(&r->results);
    r->pair = NULL;
    r->holds_both = false;
}

void rig_free(rig *r)
{
    results_release(&r->results);
    for (int which = 0; which < SIDES; which++) {
        run_destroy(r->runs[which]);
        run_destroy(r->twins[which]);
    }
    *r = (rig){0};
}

static nnprobe_status run_side(rig *r, const scene *s, int which, const edit_list *edits,
                               const tensor **out, nnprobe_error *err)
{
    const region *nodes = &s->pair->regions[which];
    r->pair = s->pair;
    scene_set(s, which, r->runs[which]);
    TRY(region_run(r->pairing->flows[which], nodes, edits, r->runs[which], err));
    *out = run_peek(r->runs[which], nodes->target);
    return *out && dtype_in((*out)->dtype, DTYPES_NUMBER)
               ? NNPROBE_OK
               : error_unsupported(err, "the result holds no numbers");
}

nnprobe_status rig_run(rig *r, const scene *s, int which, const edit_list *edits,
                       const tensor **out, nnprobe_error *err)
{
    rig_clear(r);
    return run_side(r, s, which, edits, out, err);
}

/* A grid rounds all channels alike, so only a layer's weights tell them apart. */
channel_split pair_split(const pairing *p, const pair *x, const shape *s)
{
    const flow *f = p->flows[CANDIDATE];
    value_id id = pair_tensor(x, CANDIDATE);
    const node *layer = pair_own(x)->last_layer;
    channel_split split = split_at_axis(s, flow_channel_axis(f, id));
    if (split.channels == 0 || pair_is_discrete(p, x))
        return split_at_axis(s, -1);
    if (!layer || !f->constants[layer->index].variances)
        return pair_grid(p, x, CANDIDATE) || pair_grid(p, x, REFERENCE) ? split_at_axis(s, -1)
                                                                        : split;
    bool keeps_axis = f->values[id].layout.rank > 0 ||
                      shape_equal(flow_shape(f, id), flow_shape(f, layer->outputs.items[0]));
    return keeps_axis && split.channels == f->constants[layer->index].channels
               ? split
               : split_at_axis(s, -1);
}

static bool may_hold_masks(const pairing *p, const pair *x)
{
    return !pair_own(x)->last_layer &&
           (p->flows[CANDIDATE]->values[pair_tensor(x, CANDIDATE)].feeds_softmax ||
            p->flows[REFERENCE]->values[pair_tensor(x, REFERENCE)].feeds_softmax);
}

/* A mask's size would swamp the floor. What a mask hides in both models is made 0 in both. */
static nnprobe_status blank_masks(results *values, nnprobe_error *err)
{
    const float *expected = values->expected.data;
    size_t count = tensor_count(&values->expected), first = 0;
    while (first < count && !is_masked(expected[first]))
        first++;
    if (first == count)
        return NNPROBE_OK;
    tensor blanked[2] = {0};
    TRY(tensor_new(DTYPE_FLOAT32, &values->expected.shape, &blanked[0], err));
    nnprobe_status status = tensor_new(DTYPE_FLOAT32, &values->expected.shape, &blanked[1], err);
    float *ours = blanked[0].data, *theirs = blanked[1].data;
    for (size_t i = 0; i < count && status == NNPROBE_OK; i++) {
        float actual = real_array_at(&values->actual.values, i);
        bool is_hidden =
            is_masked(expected[i]) && is_masked(actual) &&
            (isfinite(actual) || expected[i] <= -65504 + 1024 || fabsf(expected[i] + 1e4F) < 1e3F);
        ours[i] = is_hidden ? 0 : actual;
        theirs[i] = is_hidden ? 0 : expected[i];
    }
    tensor_replace(&values->actual.tensor, blanked[0]);
    tensor_replace(&values->expected, blanked[1]);
    values->actual.values = float_array(ours);
    return status;
}

/* `ours` and `theirs` are results of the two regions, or two of one side's. */
static nnprobe_status line_up(const rig *r, const scene *s, const tensor *const made[2],
                              const int sides[2], const shape *own, results *out,
                              nnprobe_error *err)
{
    const pairing *p = r->pairing;
    const pair *x = s->pair;
    size_t width = s->sample->padding.excluded
                       ? padded_width(p->flows[CANDIDATE], pair_tensor(x, CANDIDATE))
                       : 0;
    tensor *kept[] = {&out->actual.tensor, &out->expected};
    const quantization *own_q = NULL;
    for (size_t i = 0; i < 2; i++) {
        tensor_form form = real_form(own);
        const quantization *q =
            dtype_is_float(made[i]->dtype) ? NULL : pair_quantization(p, x, sides[i]);
        if (sides[i] == REFERENCE)
            TRY(link_forward(&x->link, made[i], q, &form, kept[i], err));
        else if (i == 1 || (q && q->count > 1))
            TRY(tensor_to_real(made[i], q, kept[i], err));
        else {
            *kept[i] = tensor_share(made[i]);
            own_q = q;
        }
        TRY(padding_remove(&s->sample->padding, width, kept[i], err));
    }
    tensor stored = out->actual.tensor;
    out->actual.tensor = (tensor){0};
    nnprobe_status status = real_tensor_of(&stored, own_q, &out->actual, err);
    tensor_release(&stored);
    out->split = pair_split(p, x, &out->expected.shape);
    out->pool = r->pool;
    TRY(status);
    return may_hold_masks(p, x) ? blank_masks(out, err) : NNPROBE_OK;
}

/* Sums take a large negative number and -inf for one mask, which only a softmax would. */
static void count_overflows(const results *values, residual *r)
{
    const float *expected = values->expected.data;
    for (size_t i = 0;
         r->local.count < tensor_count(&values->expected) && i < tensor_count(&values->expected);
         i++) {
        float actual = real_array_at(&values->actual.values, i);
        bool is_overflow = actual == -INFINITY && isfinite(expected[i]) && is_masked(expected[i]);
        r->local.mismatches += is_overflow;
        r->held.mismatches += is_overflow;
    }
}

static bool sizes_fit(const pair *x, const tensor *ours, const tensor *theirs)
{
    shape moved = link_moved_shape(&x->link, &theirs->shape);
    return shape_count(&moved) == tensor_count(ours);
}

/* float32 cannot tell large integers apart. */
static nnprobe_status count_unequal(const tensor *ours, const tensor *theirs,
                                    const tensor_link *link, const padding *pad, size_t width,
                                    double *out, nnprobe_error *err)
{
    tensor whole[2] = {0};
    tensor_form form = {DTYPE_INT64, NULL, ours->shape};
    nnprobe_status status = tensor_cast(ours, DTYPE_INT64, &whole[0], err);
    status =
        status == NNPROBE_OK ? link_forward(link, theirs, NULL, &form, &whole[1], err) : status;
    for (size_t i = 0; i < 2 && status == NNPROBE_OK; i++)
        status = padding_remove(pad, width, &whole[i], err);
    *out = 0;
    for (size_t i = 0; status == NNPROBE_OK && i < tensor_count(&whole[0]); i++)
        *out += ((const int64_t *)whole[0].data)[i] != ((const int64_t *)whole[1].data)[i];
    tensors_release(whole, 2);
    return status;
}

/* The error of a discrete result is the number of values that differ. */
static nnprobe_status measure_discrete(const rig *r, const scene *s, const tensor *ours,
                                       const tensor *theirs, residual *out, nnprobe_error *err)
{
    size_t width = padded_width(r->pairing->flows[CANDIDATE], pair_tensor(s->pair, CANDIDATE));
    TRY(count_unequal(ours, theirs, &s->pair->link, &s->sample->padding, width, &out->errors[0],
                      err));
    double count = (double)out->held.count;
    out->held =
        (error_sums){out->held.count, 0, count / 2, count / 2, out->errors[0], out->errors[0] > 0};
    out->inner[0] = out->result_rounding = out->peak_excess = 0;
    out->slack[0] = IMMATERIAL * count;
    return NNPROBE_OK;
}

static nnprobe_status raise_floor_once(rig *r, const scene *s, int which, const tensor *plain,
                                       const shape *own, arena *a, residual *out,
                                       nnprobe_error *err)
{
    const pairing *p = r->pairing;
    const pair *x = s->pair;
    const tensor *shaken = run_peek(r->twins[which], pair_tensor(x, which));
    /* Rounding alone changes the size of the result, so its values say nothing. */
    if (!shaken || tensor_count(shaken) != tensor_count(plain)) {
        residual_clear(out);
        return NNPROBE_OK;
    }
    if (out->misshapen > 0)
        return NNPROBE_OK;
    if (pair_is_discrete(p, x)) {
        double moved;
        TRY(count_unequal(shaken, plain, &(tensor_link){0}, &(padding){0}, 0, &moved, err));
        out->inner[0] = fmax(out->inner[0], moved * 2 / TWIN_EXCESS);
        return NNPROBE_OK;
    }
    results twin = {0};
    nnprobe_status status = line_up(r, s, (const tensor *const[]){shaken, plain},
                                    (int[]){which, which}, own, &twin, err);
    if (status == NNPROBE_OK)
        status = residual_raise_floor(
            out, &twin,
            x->regions[which].is_reduced &&
                !is_narrow(p->flows[which]->values[pair_tensor(x, which)].precision),
            a, err);
    results_release(&twin);
    return status;
}

static nnprobe_status raise_floor(rig *r, const scene *s, const tensor *const made[SIDES], arena *a,
                                  residual *out, nnprobe_error *err)
{
    enum { MOST_DRAWS = 3 };
    const pair *x = s->pair;
    /* Integers that the reference computes without floats are exact. */
    if (pair_is_discrete(r->pairing, x) &&
        !r->pairing->flows[REFERENCE]->values[pair_tensor(x, REFERENCE)].is_selected)
        return NNPROBE_OK;
    for (uint64_t draw = 0; draw < MOST_DRAWS; draw++) {
        /* Another draw may double the floor, but hardly more. */
        double excess = residual_excess(out);
        if (excess <= 1 || (draw > 0 && excess > square(SAMPLE_MARGIN) && isfinite(excess)))
            break;
        for (int which = 0; which < SIDES && out->samples > 0; which++) {
            if (!twin_is_needed(r->pairing, x, which))
                continue;
            nnprobe_error refusal;
            uint64_t seed = (draw * SIDES + (uint64_t)which) << 32 | s->sample->number;
            nnprobe_status status = twin_run(r->pairing, s, which, seed, r->twins[which], &refusal);
            status = status == NNPROBE_OK ? raise_floor_once(r, s, which, made[which],
                                                             &made[CANDIDATE]->shape, a, out, err)
                     : error_is_no_memory(status, &refusal) ? error_no_memory(err)
                                                            : NNPROBE_OK;
            region_clear(&x->regions[which], r->twins[which]);
            TRY(status);
        }
    }
    return NNPROBE_OK;
}

/* The closed form holds where nothing rescales the layer's result on its way to the cut. */
static bool has_closed_form(const flow *f, const region *own)
{
    return own->last_layer && !f->values[own->last_layer->outputs.items[0]].is_code &&
           (own->last_step == own->last_layer ||
            (own->compute_count == 2 && flow_traits(f, own->last_step)->work == WORK_CLAMPS));
}

static nnprobe_status forgive_overflows(results *values, nnprobe_error *err)
{
    const float *expected = values->expected.data;
    size_t count = tensor_count(&values->expected), first = 0;
    while (first < count && !(fabsf(expected[first]) > LARGEST_HALF))
        first++;
    if (first == count)
        return NNPROBE_OK;
    tensor forgiven;
    TRY(real_tensor_expand(&values->actual, err));
    TRY(tensor_new(DTYPE_FLOAT32, &values->actual.tensor.shape, &forgiven, err));
    const float *actual = values->actual.tensor.data;
    for (size_t i = 0; i < count; i++)
        ((float *)forgiven.data)[i] =
            fabsf(expected[i]) > LARGEST_HALF && actual[i] == copysignf(INFINITY, expected[i])
                ? expected[i]
                : actual[i];
    tensor_replace(&values->actual.tensor, forgiven);
    values->actual.values = float_array(forgiven.data);
    return NNPROBE_OK;
}

nnprobe_status rig_measure(rig *r, const scene *s, const edit_list *edits, arena *a, residual *out,
                           nnprobe_error *err)
{
    const pairing *p = r->pairing;
    const pair *x = s->pair;
    const tensor *made[SIDES] = {&s->known_result};
    TRY(rig_run(r, s, CANDIDATE, edits ? &edits[CANDIDATE] : NULL, &made[CANDIDATE], err));
    r->holds_both = edits || !s->known_result.data;
    if (r->holds_both)
        TRY(run_side(r, s, REFERENCE, edits ? &edits[REFERENCE] : NULL, &made[REFERENCE], err));
    if (sizes_fit(x, made[CANDIDATE], made[REFERENCE])) {
        layer_noise layer = {0};
        if (has_closed_form(p->flows[CANDIDATE], pair_own(x)))
            TRY(layer_noise_of(p->flows[CANDIDATE], pair_own(x)->last_layer, r->runs[CANDIDATE], a,
                               &layer, err));
        TRY(line_up(r, s, (const tensor *const[]){made[CANDIDATE], made[REFERENCE]},
                    (int[]){CANDIDATE, REFERENCE}, &made[CANDIDATE]->shape, &r->results, err));
        if (r->forgives_overflow && made[CANDIDATE]->dtype == DTYPE_FLOAT16)
            TRY(forgive_overflows(&r->results, err));
        TRY(residual_of(p, x, &r->results, &layer, a, out, err));
        if (!may_hold_masks(p, x))
            count_overflows(&r->results, out);
        if (pair_is_discrete(p, x))
            TRY(measure_discrete(r, s, made[CANDIDATE], made[REFERENCE], out, err));
    } else {
        TRY_ALLOC(residual_create(1, a, out), err);
        out->samples = out->misshapen = 1;
    }
    out->worst_sample = s->sample->number;
    if (residual_excess(out) > 1 && x->known_floor > 0 && !edits) {
        /* It stands in for twin runs only if that settles the matter. */
        residual tried;
        TRY_ALLOC(residual_create(out->channels, a, &tried), err);
        residual_merge(&tried, out);
        tried.worst_excess = 0;
        residual_raise_floor_to(&tried, x->known_floor);
        *out = residual_excess(&tried) <= 1 ? tried : *out;
    }
    return edits ? NNPROBE_OK : raise_floor(r, s, made, a, out, err);
}
