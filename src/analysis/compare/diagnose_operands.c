#include "analysis/compare/diagnosis.h"
#include "analysis/compare/weights.h"
#include "analysis/diff/operators.h"
#include "base/numbers.h"

static void write_setting(const attribute *a, text *out)
{
    if (!a) {
        text_add(out, "not set");
        return;
    }
    text_repeat(out, "[", a->is_list);
    for (size_t i = 0; i < a->count; i++) {
        text_repeat(out, ",", i > 0);
        if (a->kind == ATTRIBUTE_INTS)
            text_add(out, "%lld", (long long)a->ints[i]);
        else if (a->kind == ATTRIBUTE_FLOATS)
            text_add(out, "%.7g", a->floats[i]);
        else
            text_add(out, "%s", a->strings[i]);
    }
    text_repeat(out, "]", a->is_list);
}

static bool is_plain(const attribute *a)
{
    return !a || a->kind == ATTRIBUTE_INTS || a->kind == ATTRIBUTE_FLOATS ||
           a->kind == ATTRIBUTE_STRINGS;
}

static void compare_setting(const char *name, const node *own, const node *theirs, text *out)
{
    const attribute *ours = node_attribute(own, name), *other = node_attribute(theirs, name);
    if (!is_plain(ours) || !is_plain(other))
        return;
    text first = {0}, second = {0};
    write_setting(ours, &first);
    write_setting(other, &second);
    if (strcmp(text_string(&first), text_string(&second)) != 0) {
        text_separate(out, " ");
        text_add(out, "Its %s is %s; the reference's is %s.", name, text_string(&first),
                 text_string(&second));
    }
    text_free(&first);
    text_free(&second);
}

static bool stores(const node *n, const char *name)
{
    for (size_t i = 0; i < n->attributes.count; i++)
        if (strcmp(n->attributes.items[i].name, name) == 0)
            return true;
    return false;
}

static void compare_settings(const node *own, const node *theirs, text *out)
{
    for (size_t i = 0; i < own->attributes.count; i++)
        compare_setting(own->attributes.items[i].name, own, theirs, out);
    for (size_t i = 0; i < theirs->attributes.count; i++)
        if (!stores(own, theirs->attributes.items[i].name))
            compare_setting(theirs->attributes.items[i].name, own, theirs, out);
    if (own->schema && theirs->schema && own->schema->version != theirs->schema->version) {
        text_separate(out, " ");
        text_add(out,
                 "It follows opset %d and the reference's opset %d, which define %s differently.",
                 own->version, theirs->version, own->op);
    }
}

static void compare_values(const tensor *ours, const tensor *other, double step, size_t position,
                           text *out)
{
    error_sums sums = {0};
    size_t count = tensor_count(ours);
    if (count != tensor_count(other))
        return;
    error_sums_add(&sums, other->data, ours->data, count);
    /* Beyond a step, and beyond float16's rounding. */
    if (sums.mismatches == 0 && (sums.peak_error <= step || sums.error <= 1e-6 * sums.signal))
        return;
    if (count == 1)
        text_add(out, "Its constant input %zu is %.6g; the reference's is %.6g.", position,
                 *(const float *)ours->data, *(const float *)other->data);
    else
        text_add(out, "Its constant input %zu differs from the reference's by up to %.3g.",
                 position, sums.peak_error);
}

static nnprobe_status compare_constant(const pairing *p, value_id ours, value_id other,
                                       size_t position, text *out, nnprobe_error *err)
{
    if (ours == NO_VALUE || other == NO_VALUE ||
        !session_is_constant(p->candidate->session, ours) ||
        !session_is_constant(p->reference->session, other))
        return NNPROBE_OK;
    const quantization *grid = weights_precision(p->candidate, ours).grid;
    tensor values[2] = {{0}};
    nnprobe_status status = weights_load(p->candidate, ours, &values[0], err);
    if (status == NNPROBE_OK)
        status = weights_load(p->reference, other, &values[1], err);
    if (status == NNPROBE_OK)
        compare_values(&values[0], &values[1], grid ? quantization_step(grid) : 0, position, out);
    tensors_release(values, 2);
    return status;
}

nnprobe_status diagnose_operands(const pairing *p, const node *own, const node *theirs,
                                 diagnosis *out, nnprobe_error *err)
{
    if (strcmp(own->op, theirs->op) != 0)
        return NNPROBE_OK;
    /* A single number or a list of sizes is a setting, which some formats pass as an input. */
    bool is_setting = true;
    compare_settings(own, theirs, &out->message);
    for (size_t i = 0; i < own->inputs.count && out->message.length == 0; i++) {
        value_id id = own->inputs.items[i];
        TRY(compare_constant(p, id, node_input(theirs, i), i, &out->message, err));
        if (out->message.length > 0)
            is_setting = shape_count(&flow_facts(p->candidate, id)->shape) == 1 ||
                         !(flow_own_grid(p->candidate, id) ||
                           dtype_is_float(flow_facts(p->candidate, id)->dtype));
    }
    if (out->message.length > 0) {
        out->cause = is_setting ? "attribute" : is_of_family(own, "add") ? "bias" : "weights";
        out->node = own;
        out->reference_node = theirs;
    }
    return NNPROBE_OK;
}
