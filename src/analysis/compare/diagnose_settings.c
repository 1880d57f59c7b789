/* Settings that formats spell differently, or that one model has as a node of its own. */
#include <stdio.h>

#include "analysis/compare/diagnosis.h"
#include "analysis/compare/weights.h"
#include "analysis/diff/operators.h"
#include "base/numbers.h"

/* In words that no format owns; empty where the node has no such setting. */
typedef struct setting {
    char text[40];
} setting;

typedef setting setting_reader(const flow *f, const node *n);

static bool is_attention(const node *n)
{
    return strstr(operator_family(n).text, "attention") != NULL;
}

static double number_of(const node *n, const char *name, double otherwise)
{
    const attribute *a = node_attribute(n, name);
    if (!a || a->count != 1 || (a->kind != ATTRIBUTE_INTS && a->kind != ATTRIBUTE_FLOATS))
        return otherwise;
    return a->kind == ATTRIBUTE_INTS ? (double)a->ints[0] : a->floats[0];
}

static const char *word_of(const node *n, const char *name)
{
    const attribute *a = node_attribute(n, name);
    return a && a->kind == ATTRIBUTE_STRINGS && a->count == 1 ? a->strings[0] : NULL;
}

static setting in_words(const char *words)
{
    setting s;
    snprintf(s.text, sizeof s.text, "%s", words);
    return s;
}

/* Three digits, which float16 and converters' nudges leave alone. */
static setting in_digits(double number)
{
    setting s = {""};
    if (!isnan(number))
        snprintf(s.text, sizeof s.text, "%.3g", number);
    return s;
}

static double scalar_operand(const flow *f, const node *n)
{
    double found = number_of(n, "other", NAN);
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id id = n->inputs.items[i];
        tensor real;
        nnprobe_error unreadable;
        if (id == NO_VALUE || !session_is_constant(f->session, id) ||
            shape_count(&flow_facts(f, id)->shape) != 1 ||
            weights_load(f, id, &real, &unreadable) != NNPROBE_OK)
            continue;
        found = *(const float *)real.data;
        tensor_release(&real);
    }
    return found;
}

/* A spelled-out normalisation adds it just before the square root. */
static setting read_epsilon(const flow *f, const node *n)
{
    const node *next = is_of_family(n, "add") ? flow_next_step(f, n->outputs.items[0]) : NULL;
    if (next && (is_of_family(next, "sqrt") || is_of_family(next, "rsqrt")))
        return in_digits(scalar_operand(f, n));
    return in_digits(number_of(n, "epsilon", number_of(n, "eps", NAN)));
}

static setting read_slope(const flow *f, const node *n)
{
    (void)f;
    return in_digits(is_of_family(n, "leakyrelu")
                         ? number_of(n, "alpha", number_of(n, "negative_slope", 0.01))
                         : NAN);
}

static setting read_softmax_factor(const flow *f, const node *n)
{
    (void)f;
    return in_digits(is_of_family(n, "softmax") || is_attention(n) ? number_of(n, "beta", 1) : NAN);
}

/* Counted from the end, and in channels-first order where the layout is known. */
static setting read_softmax_axis(const flow *f, const node *n)
{
    value_id made = n->outputs.items[0];
    if (is_attention(n))
        return in_digits(-1);
    if (!is_of_family(n, "softmax"))
        return in_words("");
    int rank = flow_facts(f, made)->shape.rank;
    double stated = number_of(n, "axis", number_of(n, "dim", -1)),
           axis = stated < 0 ? stated + rank : stated;
    const permutation *layout = &f->values[made].layout;
    if (axis >= 0 && axis < layout->rank)
        axis = layout->axes[(int)axis];
    return in_digits(axis - rank);
}

static setting read_gelu_form(const flow *f, const node *n)
{
    (void)f;
    const char *word = word_of(n, "approximate");
    bool is_approximate = word ? strcmp(word, "tanh") == 0 : number_of(n, "approximate", 0) != 0;
    return in_words(!is_of_family(n, "gelu") ? "" : is_approximate ? "tanh" : "none");
}

static bool interpolates(const node *n)
{
    const char *mode = word_of(n, "mode");
    return strcasestr(mode ? mode : n->op, "nearest") == NULL;
}

static setting read_interpolation(const flow *f, const node *n)
{
    (void)f;
    const char *mode = word_of(n, "mode");
    if (!is_of_family(n, "resize"))
        return in_words("");
    return in_words(!interpolates(n)                    ? "nearest"
                    : mode && strcasestr(mode, "cubic") ? "cubic"
                                                        : "linear");
}

static setting read_sampling(const flow *f, const node *n)
{
    const char *stated = word_of(n, "coordinate_transformation_mode");
    if (!is_of_family(n, "resize") || f->model->dialect == DIALECT_TOSA)
        return in_words("");
    if (stated)
        return in_words(strstr(stated, "half_pixel") ? "half_pixel" : stated);
    if (number_of(n, "align_corners", 0) != 0)
        return in_words("align_corners");
    /* PyTorch has no such switch, and interpolates between the pixels' centres. */
    bool by_default = f->model->dialect == DIALECT_ATEN && interpolates(n);
    return in_words(number_of(n, "half_pixel_centers", by_default) != 0 ? "half_pixel"
                                                                        : "asymmetric");
}

static const struct {
    const char *name;
    setting_reader *read;
} SETTINGS[] = {
    {"epsilon", read_epsilon},
    {"negative slope", read_slope},
    {"softmax axis", read_softmax_axis},
    {"softmax factor (beta)", read_softmax_factor},
    {"GELU approximation", read_gelu_form},
    {"resize mode", read_interpolation},
    {"resize sampling", read_sampling},
};

/* The region's last node that has the setting, or NULL. */
static const node *find_setting(const flow *f, const region *r, setting_reader *read, setting *out)
{
    for (size_t i = r->nodes.count; i-- > 0;) {
        const node *n = r->nodes.items[i];
        if (n->outputs.items[0] == NO_VALUE)
            continue;
        *out = read(f, n);
        if (out->text[0])
            return n;
    }
    return NULL;
}

void diagnose_settings(const pairing *p, const pair *x, diagnosis *out)
{
    for (size_t i = 0; i < COUNT_OF(SETTINGS) && !out->cause; i++) {
        setting ours, theirs;
        const node *own = find_setting(p->candidate, &x->own, SETTINGS[i].read, &ours);
        const node *other = find_setting(p->reference, &x->shadow, SETTINGS[i].read, &theirs);
        if (!own || !other || strcmp(ours.text, theirs.text) == 0)
            continue;
        out->cause = "attribute";
        out->node = own;
        out->reference_node = other;
        text_add(&out->message, "Its %s is %s; the reference's is %s.", SETTINGS[i].name, ours.text,
                 theirs.text);
    }
}
