#include "analysis/compare/feed.h"

#include "analysis/compare/index_map.h"
#include "analysis/compare/input_links.h"
#include "analysis/compare/input_order.h"
#include "base/numbers.h"

static size_t input_count(const facts *f)
{
    return f->model->main->inputs.count;
}

static const value_facts *input_facts(const facts *f, size_t index)
{
    return &f->values[f->model->main->inputs.items[index]];
}

nnprobe_status feed_new_sample(feed *f, sample *out, nnprobe_error *err)
{
    out->reference = ARENA_NEW(&f->arena, tensor, input_count(f->reference));
    out->candidate = ARENA_NEW(&f->arena, tensor, input_count(f->candidate));
    return out->reference && out->candidate ? NNPROBE_OK : error_no_memory(err);
}

void feed_release(const feed *f, sample *s)
{
    tensors_release(s->reference, input_count(f->reference));
    tensors_release(s->candidate, input_count(f->candidate));
}

static nnprobe_status adapt(const feed *f, size_t index, sample *s, nnprobe_error *err)
{
    const input_link *link = &f->links[index];
    const tensor *given = &s->reference[link->reference];
    const value_facts *wanted = input_facts(f->candidate, index);
    tensor_form form = {wanted->dtype, wanted->quantization, wanted->shape};
    if (!shape_is_known(&form.shape))
        form.shape = link->map.rank == given->shape.rank ? shape_permute(&given->shape, &link->map)
                                                         : given->shape;
    return cross_to_candidate(given, input_facts(f->reference, link->reference)->quantization,
                              &link->map, &form, &s->candidate[index], err);
}

static nnprobe_status adapt_all(const feed *f, sample *s, nnprobe_error *err)
{
    const model *candidate = f->candidate->model;
    tensors_release(s->candidate, input_count(f->candidate));
    for (size_t i = 0; i < input_count(f->candidate); i++)
        TRY_AT(adapt(f, i, s, err), err, "%s: input \"%s\"", candidate->path,
               model_value(candidate, candidate->main->inputs.items[i])->name);
    return NNPROBE_OK;
}

static nnprobe_status read_sample(feed *f, sample *out, nnprobe_error *err)
{
    TRY(samples_next(f->source, out->reference, err));
    return adapt_all(f, out, err);
}

nnprobe_status feed_adapt_again(feed *f, nnprobe_error *err)
{
    for (size_t i = f->handed_out; i < f->ahead_count; i++)
        TRY(adapt_all(f, &f->ahead[i], err));
    return NNPROBE_OK;
}

nnprobe_status feed_open(const facts *reference, const facts *candidate,
                         const sample_options *options, const tensor_map *map, arena *a,
                         string_list *notes, feed *out, nnprobe_error *err)
{
    *out = (feed){.reference = reference, .candidate = candidate, .map = map};
    input_linking linking;
    TRY(input_links_find(reference, candidate, map, a, &linking, err));
    out->links = linking.links;
    out->slots = linking.reference;
    TRY(samples_open(reference->model, linking.reference, input_count(reference), options,
                     &out->source, err));
    if (samples_count(out->source) == 0)
        return error_argument(err, "the inputs hold no samples");
    while (out->ahead_count < min_size(FEED_AHEAD, samples_count(out->source))) {
        sample *next = &out->ahead[out->ahead_count++];
        TRY(feed_new_sample(out, next, err));
        TRY(read_sample(out, next, err));
    }
    bool is_reordered;
    TRY(input_order_settle(out, &is_reordered, err));
    const char *note = "The candidate has its inputs in another order than the reference: only so "
                       "do the outputs agree.";
    TRY_ALLOC(!is_reordered || LIST_PUSH(a, notes, note), err);
    return input_links_describe(&linking, a, notes, err);
}

nnprobe_status feed_reopen(const feed *first, const sample_options *options, feed *out,
                           nnprobe_error *err)
{
    *out = (feed){.reference = first->reference,
                  .candidate = first->candidate,
                  .map = first->map,
                  .links = first->links,
                  .slots = first->slots};
    return samples_open(out->reference->model, out->slots, input_count(out->reference), options,
                        &out->source, err);
}

void feed_close(feed *f)
{
    for (size_t i = 0; i < f->ahead_count; i++)
        feed_release(f, &f->ahead[i]);
    if (f->source)
        samples_close(f->source);
    arena_free(&f->arena);
}

nnprobe_status feed_next(feed *f, sample *out, nnprobe_error *err)
{
    feed_release(f, out);
    if (f->handed_out == f->ahead_count)
        return read_sample(f, out, err);
    *out = f->ahead[f->handed_out];
    f->ahead[f->handed_out++] = (sample){0};
    return NNPROBE_OK;
}

bool feed_same_shapes(const feed *f, const sample *a, const sample *b)
{
    for (size_t i = 0; i < input_count(f->reference); i++)
        if (!shape_equal(&a->reference[i].shape, &b->reference[i].shape))
            return false;
    return true;
}
