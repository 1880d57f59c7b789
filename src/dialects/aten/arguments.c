#include "dialects/aten/arguments.h"

#include <stdlib.h>

#include "dialects/aten/kernels.h"
#include "dialects/attributes.h"

static const char *stored(const planner *p, const char *name)
{
    return aten_stored_name(p->node->op, name);
}

int arg_position(const planner *p, const char *name)
{
    name = stored(p, name);
    for (size_t i = 0; i < p->node->inputs.count; i++)
        if (strcmp(p->node->input_names[i], name) == 0)
            return (int)i;
    return -1;
}

const attribute *arg_literal(const planner *p, const char *name)
{
    const attribute *found = node_attribute(p->node, stored(p, name));
    return found && found->kind != ATTRIBUTE_NONE ? found : NULL;
}

bool arg_given(const planner *p, const char *name)
{
    return arg_position(p, name) >= 0 || arg_literal(p, name);
}

const slot *arg_optional(planner *p, const char *name)
{
    int position = arg_position(p, name);
    return position < 0 ? NULL : plan_input(p, (size_t)position);
}

const slot *arg_tensor(planner *p, const char *name)
{
    const slot *given = arg_optional(p, name);
    plan_require(p, given, "the argument \"%s\" is missing", name);
    return given ? given : plan_scalar(p, DTYPE_FLOAT32, 0);
}

slot_list arg_tensors(planner *p, const char *name)
{
    const node *n = p->node;
    name = stored(p, name);
    slot_list list = {PLAN_NEW(p, const slot *, n->inputs.count)};
    for (size_t i = 0; list.items && i < n->inputs.count; i++)
        if (strcmp(n->input_names[i], name) == 0)
            list.items[list.count++] = plan_input(p, i);
    return list;
}

const slot *arg_operand(planner *p, const char *name, dtype type)
{
    const attribute *literal = arg_literal(p, name);
    if (!literal)
        return plan_cast(p, arg_tensor(p, name), type);
    /* A double cannot hold every integer. */
    if (literal->kind == ATTRIBUTE_INTS && literal->count == 1)
        return plan_cast(p, plan_literal(p, DTYPE_INT64, &(shape){0}, literal->ints), type);
    return plan_scalar(p, type, attribute_float(p, stored(p, name), 0));
}

static int category_of(dtype type)
{
    return dtype_is_float(type) ? 2 : type != DTYPE_BOOL;
}

static dtype promoted(dtype a, dtype b)
{
    dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low == DTYPE_INT8 && high == DTYPE_UINT8)
        return DTYPE_INT16;
    return low == DTYPE_FLOAT16 && high == DTYPE_BFLOAT16 ? DTYPE_FLOAT32 : high;
}

/* Within a category, a tensor with axes decides over one without, and that over a number. */
typedef struct claim {
    dtype type;
    int strength;
} claim;

static claim claim_of(planner *p, const char *name)
{
    const attribute *literal = arg_literal(p, name);
    if (literal)
        return (claim){literal->kind == ATTRIBUTE_INTS ? DTYPE_INT64 : DTYPE_FLOAT32, 0};
    const slot *x = arg_tensor(p, name);
    return (claim){x->dtype, x->shape.rank > 0 ? 2 : 1};
}

dtype arg_common_type(planner *p, const char *first, const char *second)
{
    claim a = claim_of(p, first), b = claim_of(p, second);
    if (category_of(a.type) != category_of(b.type) || a.strength == b.strength)
        return promoted(a.type, b.type);
    return a.strength > b.strength ? a.type : b.type;
}

/* A list of numbers and values, such as [batch, 2, 3], is spelled out in words. */
static int_list read_mixed(planner *p, const char *name, const attribute *words)
{
    slot_list values = arg_tensors(p, name);
    int64_t *items = PLAN_NEW(p, int64_t, words->count);
    size_t used = 0;
    for (size_t i = 0; items && i < words->count; i++) {
        char *end;
        items[i] = strtoll(words->strings[i], &end, 10);
        if (*end == '\0')
            continue;
        int_list one = plan_peek_dims(p, used < values.count ? values.items[used++] : NULL);
        if (plan_require(p, one.count == 1, "the argument \"%s\" must hold integers", name))
            items[i] = one.items[0];
    }
    return items && plan_ok(p) ? (int_list){items, words->count} : (int_list){0};
}

int_list arg_dims(planner *p, const char *name)
{
    const attribute *literal = arg_literal(p, name);
    if (!literal)
        return plan_peek_dims(p, arg_optional(p, name));
    if (literal->kind == ATTRIBUTE_STRINGS)
        return read_mixed(p, name, literal);
    int_list list = attribute_ints(p, stored(p, name));
    for (size_t i = 0; i < list.count; i++)
        if (!plan_require(p, dim_is_known(list.items[i]), "\"%s\" is out of range", name))
            return (int_list){0};
    return list;
}

int_list arg_ints(planner *p, const char *name)
{
    int_list list = arg_dims(p, name);
    for (size_t i = 0; i < list.count; i++)
        if (!aten_needs_number(p, list.items[i]))
            return (int_list){0};
    return list;
}

dim arg_dim(planner *p, const char *name, dim fallback)
{
    int_list list = arg_dims(p, name);
    plan_require(p, list.count <= 1, "the argument \"%s\" must be one integer", name);
    return list.count == 1 ? list.items[0] : fallback;
}

int64_t arg_int(planner *p, const char *name, int64_t fallback)
{
    dim number = arg_dim(p, name, fallback);
    return aten_needs_number(p, number) ? number : fallback;
}

double arg_real(planner *p, const char *name, double fallback)
{
    const attribute *literal = arg_literal(p, name);
    if (!literal)
        return plan_peek_number(p, arg_optional(p, name), fallback);
    return literal->kind == ATTRIBUTE_INTS ? (double)attribute_int(p, stored(p, name), 0)
                                           : attribute_float(p, stored(p, name), fallback);
}

int arg_axis(planner *p, const char *name, int64_t fallback, int rank)
{
    return plan_axis(p, arg_int(p, name, fallback), rank > 0 ? rank : 1);
}

void arg_per_axis(planner *p, const char *name, int count, int64_t *out)
{
    int_list list = arg_ints(p, name);
    if (list.count == 0 ||
        !plan_require(p, list.count == 1 || list.count == (size_t)count,
                      "\"%s\" has %zu numbers for %d axes", name, list.count, count))
        return;
    for (int i = 0; i < count; i++)
        out[i] = list.items[list.count == 1 ? 0 : i];
}

const char *arg_text(planner *p, const char *name)
{
    return attribute_string(p, stored(p, name), NULL);
}

int arg_choice(planner *p, const char *name, const char *const *choices)
{
    return attribute_choice(p, stored(p, name), choices);
}

bool aten_needs_number(planner *p, dim size)
{
    if (!dim_is_known(size))
        plan_defer(p);
    return plan_ok(p);
}

bool aten_needs_rank(planner *p, const slot *x, int least, int most)
{
    return plan_require(p, x->shape.rank >= least && x->shape.rank <= most,
                        "an input of the shape %s has too %s axes", shape_format(&x->shape).text,
                        x->shape.rank < least ? "few" : "many");
}

const slot *aten_with_axis(planner *p, const slot *x)
{
    return x->shape.rank == 0 ? plan_reshape(p, x, SHAPE(1)) : x;
}
