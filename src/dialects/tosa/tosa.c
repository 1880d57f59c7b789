#include "dialects/tosa/tosa.h"

#include "dialects/catalog.h"
#include "dialects/dialect.h"

static const rule_family *const FAMILIES[] = {&tosa_control, &tosa_conversions, &tosa_elementwise,
                                              &tosa_layers,  &tosa_movement,    &tosa_reductions};

const rule_family *tosa_family(size_t index)
{
    return index < COUNT_OF(FAMILIES) ? FAMILIES[index] : NULL;
}

const rule *tosa_rule(const node *n)
{
    const rule *found = NULL;
    for (size_t i = 0; i < COUNT_OF(FAMILIES) && !found; i++)
        found = rule_find(FAMILIES[i]->rules, FAMILIES[i]->count, n->op);
    return found;
}

const slot *tosa_operand(planner *p, size_t index)
{
    const slot *x = plan_input(p, index);
    return x && dtype_is_float(x->dtype) ? plan_cast(p, x, DTYPE_FLOAT32) : x;
}

int_list tosa_list(planner *p, const char *attribute_name, size_t input)
{
    const slot *given = plan_input(p, input);
    return given ? plan_peek_ints(p, given) : attribute_ints(p, attribute_name);
}

const int64_t *tosa_numbers(planner *p, const char *attribute_name, size_t input, size_t count)
{
    int_list list = tosa_list(p, attribute_name, input);
    for (size_t i = 0; i < list.count; i++)
        plan_require(p, list.items[i] >= INT32_MIN && list.items[i] <= INT32_MAX,
                     "%s is outside the range of int32", attribute_name);
    return plan_require(p, list.count == count, "%s has %zu number%s, but needs %zu",
                        attribute_name, list.count, plural(list.count), count)
               ? list.items
               : NULL;
}

int64_t tosa_integer(planner *p, const char *attribute_name, size_t input)
{
    if (!plan_input(p, input) && !attribute_present(p, attribute_name))
        return 0;
    const int64_t *number = tosa_numbers(p, attribute_name, input, 1);
    return number ? *number : 0;
}

int tosa_axis(planner *p, const slot *x)
{
    return plan_axis(p, attribute_int(p, "axis", 0), x->shape.rank);
}

bool tosa_require_rank(planner *p, const slot *x, int rank)
{
    return plan_require(p, x->shape.rank == rank, "an input has the shape %s, but needs %d axes",
                        shape_format(&x->shape).text, rank);
}

bool tosa_ignores_nan(planner *p, const slot *x)
{
    return dtype_is_float(x->dtype) &&
           ATTRIBUTE_CHOICE(p, "nan_mode", "PROPAGATE", "UNKNOWN", "IGNORE") == 2;
}

const slot *tosa_as_unsigned(planner *p, const slot *x)
{
    bool is_whole_bytes = dtype_is_integer(x->dtype) && dtype_bits(x->dtype) >= 8;
    if (!plan_require(p, is_whole_bytes, "%s cannot be read as unsigned", dtype_name(x->dtype)))
        return x;
    return plan_cast(p, x, dtype_from_numpy('u', dtype_size(x->dtype)));
}

const slot *tosa_saturate(planner *p, const slot *x, dtype type)
{
    return plan_cast(p, plan_clamp(p, x, (double)dtype_min(type), (double)dtype_max(type)), type);
}

bool tosa_note_integers(planner *p, const slot *x)
{
    p->traits.lacks_scales = !dtype_is_float(x->dtype);
    return p->traits.lacks_scales;
}

window tosa_window(planner *p, int rank, const dim *size)
{
    size_t count = (size_t)rank;
    const char *pad_name = attribute_present(p, "out_pad") ? "out_pad" : "pad";
    const int64_t *stride = tosa_numbers(p, "stride", NO_INPUT, count);
    const int64_t *pad = tosa_numbers(p, pad_name, NO_INPUT, 2 * count);
    const int64_t *dilation =
        attribute_present(p, "dilation") ? tosa_numbers(p, "dilation", NO_INPUT, count) : NULL;
    window w = {.rank = rank};
    for (size_t i = 0; i < count && size && stride && pad; i++) {
        if (!dim_is_known(size[i]))
            plan_defer(p);
        w.size[i] = size[i];
        w.stride[i] = stride[i];
        w.dilation[i] = dilation ? dilation[i] : 1;
        w.pad_before[i] = pad[2 * i];
        w.pad_after[i] = pad[2 * i + 1];
    }
    p->traits.window = w;
    p->traits.channels = CHANNELS_LAST;
    return w;
}

dtype tosa_result_type(planner *p)
{
    const value *declared = plan_declared_output(p, 0);
    const char *stored = property_find(&declared->metadata, "type");
    plan_supports(p, declared->dtype != DTYPE_UNKNOWN, "the type %s is not supported",
                  stored ? stored : "of the result");
    return declared->dtype;
}

static bool shapes_agree(const shape *declared, const shape *made)
{
    for (int i = 0; i < declared->rank && i < made->rank; i++)
        if (dims_differ(declared->dims[i], made->dims[i]))
            return false;
    return declared->rank == RANK_UNKNOWN || declared->rank == made->rank;
}

void tosa_finish(planner *p, const slot *y)
{
    dtype type = tosa_result_type(p);
    const shape *declared = &plan_declared_output(p, 0)->shape;
    if (dtype_is_float(y->dtype) && dtype_is_float(type))
        y = plan_cast(p, y, type);
    plan_require(p, y->dtype == type && shapes_agree(declared, &y->shape),
                 "the result is %s %s, but is declared as %s %s", dtype_name(y->dtype),
                 shape_format(&y->shape).text, dtype_name(type), shape_format(declared).text);
    plan_exact_output(p, 0, y);
}
