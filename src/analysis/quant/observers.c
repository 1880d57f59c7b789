/* The ranges that calibration has left in a model: pairs of constants named X.min_val and
 * X.max_val, as PyTorch's observers keep them. */
#include "analysis/quant/overview.h"
#include "analysis/statistics.h"

/* The length of X, if the constant's name is X and then `suffix`; otherwise 0. */
static size_t observer_name(const value *v, const char *suffix, const char **name)
{
    const char *target = property_find(&v->metadata, "target");
    *name = target ? target : v->name;
    size_t length = strlen(*name), extra = strlen(suffix);
    bool matches = v->constant && dtype_is_float(v->dtype) && length > extra &&
                   strcmp(*name + length - extra, suffix) == 0;
    return matches ? length - extra : 0;
}

static void widen_down(void *context, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(double *)context = fmin(*(double *)context, numbers[i]);
}

static void widen_up(void *context, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(double *)context = fmax(*(double *)context, numbers[i]);
}

static nnprobe_status read_bound(const value *v, number_visitor *widen, double *bound,
                                 nnprobe_error *err)
{
    tensor t;
    TRY(value_load(v, &t, err));
    nnprobe_status status = tensor_visit(&t, widen, bound, err);
    tensor_release(&t);
    return status;
}

nnprobe_status find_observers(survey *s, quant_overview *out, nnprobe_error *err)
{
    const model *m = s->model;
    name_map maxima = {0};
    const char *name;
    for (value_id id = 0; (size_t)id < m->values.count; id++) {
        size_t length = observer_name(model_value(m, id), ".max_val", &name);
        TRY_ALLOC(length == 0 || name_map_put(&maxima, &s->arena, name, length, id), err);
    }
    for (value_id id = 0; (size_t)id < m->values.count; id++) {
        const value *minima = model_value(m, id);
        size_t length = observer_name(minima, ".min_val", &name);
        value_id partner = length ? name_map_find(&maxima, name, length) : NO_VALUE;
        if (partner == NO_VALUE)
            continue;
        observer seen = {arena_string(&s->arena, name, length), 0, INFINITY, -INFINITY};
        TRY(read_bound(minima, widen_down, &seen.min, err));
        TRY(read_bound(model_value(m, partner), widen_up, &seen.max, err));
        seen.channels = shape_count(&minima->shape);
        TRY_ALLOC(seen.name && LIST_PUSH(&s->arena, &out->observers, seen), err);
    }
    return NNPROBE_OK;
}
