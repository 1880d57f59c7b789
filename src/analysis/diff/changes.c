#include "analysis/diff/changes.h"

change change_of(change_kind kind, const step *a, value_id first, value_id second)
{
    return (change){kind, {{a, first}, {a->partner, second}}};
}

nnprobe_status add_change(diff *d, change found, nnprobe_error *err)
{
    TRY_ALLOC(LIST_PUSH(&d->arena, &d->changes, found), err);
    return NNPROBE_OK;
}

nnprobe_status add_weights_change(diff *d, change found, weight_difference difference,
                                  nnprobe_error *err)
{
    TRY_ALLOC(found.weights = arena_copy(&d->arena, &difference, 1, sizeof difference), err);
    return add_change(d, found, err);
}

nnprobe_status note_unreadable(diff *d, int side, const char *name, const char *cause,
                               nnprobe_error *err)
{
    d->skipped++;
    if (!d->problem)
        TRY_ALLOC(d->problem = arena_format(&d->arena, "%s: tensor \"%s\": %s",
                                            d->sides[side].survey.model->path, name, cause),
                  err);
    return NNPROBE_OK;
}

nnprobe_status meet_tensors(diff *d, value_id first, value_id second, bool *is_new,
                            nnprobe_error *err)
{
    value_id key[] = {first, second};
    *is_new = name_map_find(&d->seen, key, sizeof key) < 0;
    if (!*is_new)
        return NNPROBE_OK;
    const void *kept = arena_copy(&d->arena, key, 1, sizeof key);
    TRY_ALLOC(kept && name_map_put(&d->seen, &d->arena, kept, sizeof key, 0), err);
    return NNPROBE_OK;
}

/* Goes up the first operands of steps without a partner. */
static source paired_source(source from)
{
    enum { LONGEST_DETOUR = 64 };
    for (int i = 0; i < LONGEST_DETOUR && from.step && !from.step->partner; i++) {
        const step *s = from.step;
        from = step_operand(s, 0).from.step ? step_operand(s, 0).from : step_operand(s, 1).from;
    }
    return from;
}

bool share_source(operand first, operand second)
{
    source a = paired_source(first.from), b = paired_source(second.from);
    return a.step && b.step && a.step->partner == b.step && a.port == b.port;
}

nnprobe_status add_connection_change(diff *d, const step *a, size_t position, nnprobe_error *err)
{
    change found = change_of(CHANGE_CONNECTION, a, step_operand(a, position).value,
                             step_operand(a->partner, position).value);
    found.position = position;
    return add_change(d, found, err);
}
