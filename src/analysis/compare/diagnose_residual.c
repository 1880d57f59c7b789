#include "analysis/compare/diagnosis.h"
#include "analysis/conventions.h"
#include "analysis/diff/operators.h"
#include "base/numbers.h"

static const double GROSS_DB = 25;

/* True if the first layer's result depends on the pair's tensor, or is it. */
static bool leads_to(const pairing *p, const pair *x, const other_input *other)
{
    const flow *f = p->candidate;
    size_t layer_position = f->node_positions[other->layer->index];
    if (x->own.layer_count > 0)
        return x->own.layer_count == 1 && x->own.last_layer == other->layer;
    while (x && x->own.leaves.count == 1 && x->own.layer_count == 0 &&
           f->values[x->own.target].position < layer_position) {
        if (x->own.leaves.items[0] == other->input)
            return true;
        x = pairing_source(p, x->own.leaves.items[0]);
    }
    return false;
}

static bool blame_preprocessing(const evidence *e, diagnosis *out)
{
    const pairing *p = e->pairing;
    for (size_t i = 0; i < p->other_inputs.count && !out->cause; i++) {
        if (leads_to(p, e->pair, &p->other_inputs.items[i])) {
            out->cause = "preprocessing";
            text_add(&out->message, "%s", p->other_inputs.items[i].message);
        }
    }
    return out->cause != NULL;
}

static size_t count_data_inputs(const flow *f, const node *n)
{
    size_t count = 0;
    for (size_t i = 0; i < n->inputs.count; i++)
        count += n->inputs.items[i] != NO_VALUE && f->values[n->inputs.items[i]].carries_data;
    return count;
}

static bool blame_missing_step(const evidence *e, diagnosis *out)
{
    const pair *x = e->pair;
    const flow *f = e->pairing->candidate;
    /* A node that is there but does nothing has a wrong operand. */
    if (!x->lacks || (x->own.last_step && x->shadow.compute_count == 1 &&
                      count_data_inputs(e->pairing->reference, x->lacks) == 1 &&
                      flow_are_kin(f, x->own.last_step, e->pairing->reference, x->lacks)))
        return false;
    const node *layer = x->own.last_layer, *their_layer = x->shadow.last_layer;
    out->reference_node = x->lacks;
    out->node = x->own.compute_count > 0 ? x->own.main_node
                                         : flow_producer(f, f->values[x->own.target].origin);
    if (layer && their_layer &&
        flow_separate_bias(e->pairing->reference, their_layer) == x->lacks &&
        flow_separate_bias(f, layer)) {
        out->cause = "bias";
        out->node = flow_separate_bias(f, layer);
        text_add(&out->message, "It adds nothing, where the reference adds a bias.");
        return true;
    }
    out->cause = "missing-op";
    text_add(&out->message, "The reference goes on to apply %s, and the candidate does not.",
             node_label(x->lacks).text);
    return true;
}

static void write_numbers(text *out, const int64_t *numbers, int count)
{
    for (int i = 0; i < count; i++)
        text_add(out, "%s%lld", i ? "," : "[", (long long)numbers[i]);
    text_add(out, "]");
}

static void compare_numbers(const char *name, const int64_t *own, const int64_t *theirs, int count,
                            text *out)
{
    if (memcmp(own, theirs, (size_t)count * sizeof *own) == 0)
        return;
    text_separate(out, " ");
    text_add(out, "The %s is ", name);
    write_numbers(out, own, count);
    text_add(out, "; the reference's is ");
    write_numbers(out, theirs, count);
    text_add(out, ".");
}

typedef bool node_test(const flow *f, const node *n);

static bool has_window(const flow *f, const node *n)
{
    return flow_traits(f, n)->window.rank > 0;
}

static bool computes(const flow *f, const node *n)
{
    return !flow_passes_through(f, n);
}

/* The region's next node from *place on that passes the test, or NULL. */
static const node *next_node(const flow *f, const region *r, node_test *test, size_t *place)
{
    while (*place < r->nodes.count)
        if (test(f, r->nodes.items[(*place)++]))
            return r->nodes.items[*place - 1];
    return NULL;
}

/* Walks the nodes of both regions that pass a test, side by side. */
typedef struct node_twins {
    node_test *test;
    size_t own_place, their_place;
    const node *own, *theirs;
} node_twins;

static bool next_twins(const evidence *e, node_twins *t)
{
    t->own = next_node(e->pairing->candidate, &e->pair->own, t->test, &t->own_place);
    t->theirs = next_node(e->pairing->reference, &e->pair->shadow, t->test, &t->their_place);
    return t->own && t->theirs;
}

static bool blame_window(const evidence *e, diagnosis *out)
{
    for (node_twins t = {has_window}; next_twins(e, &t);) {
        const window *a = &flow_traits(e->pairing->candidate, t.own)->window;
        const window *b = &flow_traits(e->pairing->reference, t.theirs)->window;
        if (a->rank != b->rank)
            return false;
        compare_numbers("window", a->size, b->size, a->rank, &out->message);
        compare_numbers("stride", a->stride, b->stride, a->rank, &out->message);
        compare_numbers("dilation", a->dilation, b->dilation, a->rank, &out->message);
        compare_numbers("padding at the start", a->pad_before, b->pad_before, a->rank,
                        &out->message);
        compare_numbers("padding at the end", a->pad_after, b->pad_after, a->rank, &out->message);
        /* A separate node may supply the padding. Where that goes wrong, the error is gross. */
        bool follows_nodes =
            t.own != next_node(e->pairing->candidate, &e->pair->own, computes, &(size_t){0}) ||
            t.theirs != next_node(e->pairing->reference, &e->pair->shadow, computes, &(size_t){0});
        if (follows_nodes && decibels(e->stats->local.signal, e->stats->residual.error) > GROSS_DB)
            text_clear(&out->message);
        if (out->message.length == 0)
            continue;
        if (follows_nodes)
            text_add(&out->message, " The nodes before it do not make up for that.");
        out->cause = "attribute";
        out->node = t.own;
        out->reference_node = t.theirs;
        return true;
    }
    return false;
}

/* A layer may have taken in the bias, batch norm and activation that follow it. */
static bool may_be_folded(const flow *f, const node *n, const node *last_matched)
{
    bool is_affine = words_contain("add mul batchnorm", operator_family(n).text,
                                   strlen(operator_family(n).text));
    return last_matched &&
           (isfinite(flow_traits(f, n)->clamp_low) ||
            (flow_is_layer(f, last_matched) && is_affine && count_data_inputs(f, n) == 1));
}

/* The reference does all that the candidate does, and more. */
static bool blame_absent_node(const evidence *e, diagnosis *out)
{
    const pairing *p = e->pairing;
    size_t own_place = 0, place = 0;
    const node *own = next_node(p->candidate, &e->pair->own, computes, &own_place), *absent = NULL,
               *matched = NULL;
    for (const node *n; (n = next_node(p->reference, &e->pair->shadow, computes, &place));) {
        if (own && flow_are_kin(p->candidate, own, p->reference, n)) {
            own = next_node(p->candidate, &e->pair->own, computes, &own_place);
            matched = n;
        } else if (!absent && !may_be_folded(p->reference, n, matched)) {
            absent = n;
        }
    }
    if (own || !absent)
        return false;
    out->cause = "missing-op";
    out->reference_node = absent;
    text_add(&out->message,
             "The reference also applies %s here, and the candidate has no such node.",
             node_label(absent).text);
    return true;
}

static void write_operators(const flow *f, const region *r, text *out)
{
    enum { MOST_SHOWN = 6 };
    size_t place = 0, shown = 0;
    for (const node *n; (n = next_node(f, r, computes, &place)) && shown <= MOST_SHOWN; shown++)
        text_add(out, "%s%s", shown ? ", " : "", shown < MOST_SHOWN ? n->op : "...");
    if (shown == 0)
        text_add(out, "nothing");
}

static void blame_unknown(const evidence *e, diagnosis *out)
{
    const pair_stats *s = e->stats;
    out->cause = "unknown";
    text_add(&out->message,
             "On the same inputs, the results differ by up to %.3g (%.1f dB), where rounding "
             "explains %.1f dB. Here the candidate computes ",
             s->residual.peak_error, decibels(s->local.signal, s->residual.error),
             decibels(s->local.signal, s->result_rounding + s->inner_rounding));
    write_operators(e->pairing->candidate, &e->pair->own, &out->message);
    text_add(&out->message, ", and the reference ");
    write_operators(e->pairing->reference, &e->pair->shadow, &out->message);
    text_add(&out->message, ".");
}

/* Weights that differ may be the ones that make up for other preprocessing, so they come first. */
static nnprobe_status blame_constants(const evidence *e, diagnosis *out, nnprobe_error *err)
{
    for (node_twins t = {flow_is_layer}; !out->cause && next_twins(e, &t);)
        TRY(diagnose_weights(e->pairing, e->pair, t.own, t.theirs, out, err));
    if (!out->cause)
        TRY(diagnose_bias_overflow(e->pairing->candidate, e->pair->own.last_layer, out, err));
    if (!out->cause)
        blame_preprocessing(e, out);
    return NNPROBE_OK;
}

nnprobe_status diagnose_residual(const pairing *p, const pair *x, const pair_stats *s,
                                 diagnosis *out, nnprobe_error *err)
{
    evidence e = {p, x, s};
    out->severity = SEVERITY_FAULT;
    /* A wrong setting may be what leads to NaN. */
    if (s->residual.mismatches > 0 && !s->overflow.node)
        diagnose_settings(p, x, out);
    if (!out->cause)
        diagnose_overflow(p, x, s, out);
    if (out->cause || (x->own.layer_count == 0 && blame_preprocessing(&e, out)) ||
        blame_missing_step(&e, out) || blame_misplaced_operand(&e, out) || blame_layout(&e, out))
        return NNPROBE_OK;
    TRY(blame_constants(&e, out, err));
    if (!out->cause)
        diagnose_bounds(p, x, s, out);
    if (out->cause || blame_gain(&e, out) || blame_shift(&e, out) || blame_window(&e, out))
        return NNPROBE_OK;
    bool are_built_alike = x->own.compute_count == x->shadow.compute_count;
    for (node_twins t = {computes}; are_built_alike && !out->cause && next_twins(&e, &t);)
        if (!flow_is_layer(p->candidate, t.own))
            TRY(diagnose_operands(p, t.own, t.theirs, out, err));
    if (!out->cause)
        diagnose_settings(p, x, out);
    if (!out->cause && !blame_absent_node(&e, out))
        blame_unknown(&e, out);
    return NNPROBE_OK;
}
