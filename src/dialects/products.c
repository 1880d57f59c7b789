#include "dialects/products.h"

#include "base/numbers.h"

const slot *plan_numpy_matmul(planner *p, const slot *a, const slot *b)
{
    if (!plan_require(p, a->shape.rank > 0 && b->shape.rank > 0,
                      "a matrix product cannot take a scalar"))
        return a;
    bool a_is_vector = a->shape.rank == 1, b_is_vector = b->shape.rank == 1;
    const slot *y = plan_matmul(p, a_is_vector ? plan_unsqueeze(p, a, 0) : a,
                                b_is_vector ? plan_unsqueeze(p, b, 1) : b, false, false);
    bool added[MAX_RANK] = {0};
    added[y->shape.rank - 2] = a_is_vector;
    added[y->shape.rank - 1] = b_is_vector;
    return plan_squeeze(p, y, added);
}

/* The axes of "..." get the labels below MAX_RANK, aligned at their end. The letters follow, in
 * the order of ASCII. */
typedef uint64_t label_set;
enum { LABEL_COUNT = MAX_RANK + 52 };
#define LABEL_BIT(label) (UINT64_C(1) << (label))
#define ELLIPSIS_LABELS (LABEL_BIT(MAX_RANK) - 1)

typedef struct term {
    const slot *x;
    permutation labels; /* One per axis. */
} term;

static label_set labels_of(const permutation *labels)
{
    label_set set = 0;
    for (int i = 0; i < labels->rank; i++)
        set |= LABEL_BIT(labels->axes[i]);
    return set;
}

static void append_label(planner *p, permutation *labels, int label)
{
    if (plan_supports(p, labels->rank < MAX_RANK, "a term has over %d axes", MAX_RANK))
        labels->axes[labels->rank++] = label;
}

static void append_labels(planner *p, permutation *labels, label_set added)
{
    for (int label = 0; label < LABEL_COUNT; label++)
        if (added & LABEL_BIT(label))
            append_label(p, labels, label);
}

/* Reads up to a comma, an arrow or the end. "..." stands for the labels `ellipsis`. */
static permutation read_labels(planner *p, const char *at, label_set ellipsis)
{
    permutation labels = {0};
    for (; *at && *at != ',' && *at != '-'; at++) {
        if (strncmp(at, "...", 3) == 0) {
            append_labels(p, &labels, ellipsis);
            at += 2;
        } else if (*at >= 'A' && *at <= 'Z') {
            append_label(p, &labels, MAX_RANK + *at - 'A');
        } else if (*at >= 'a' && *at <= 'z') {
            append_label(p, &labels, MAX_RANK + 26 + *at - 'a');
        } else {
            plan_require(p, *at == ' ', "the equation has a character that is not a letter");
        }
    }
    return labels;
}

/* Puts the axes in the order of `wanted`, which has each of the term's labels. */
static const slot *arranged(planner *p, const term *t, const permutation *wanted)
{
    permutation order = {0};
    for (int i = 0; i < wanted->rank; i++)
        for (int axis = 0; axis < t->labels.rank; axis++)
            if (t->labels.axes[axis] == wanted->axes[i])
                append_label(p, &order, axis);
    return plan_transpose(p, t->x, &order);
}

/* Takes the diagonal of two axes, which becomes the last one. */
static term merge_axes(planner *p, term t, int first, int second)
{
    int last = t.labels.rank - 1;
    dim size = t.x->shape.dims[first];
    if (!dim_is_known(size))
        plan_defer(p);
    plan_require(p, !dims_differ(size, t.x->shape.dims[second]), "a repeated label has two sizes");
    term merged = {plan_move_axis(p, plan_move_axis(p, t.x, second, last), first, last)};
    for (int axis = 0; axis <= last; axis++)
        if (axis != first && axis != second)
            append_label(p, &merged.labels, t.labels.axes[axis]);
    append_label(p, &merged.labels, t.labels.axes[first]);
    shape flat = merged.x->shape;
    flat.rank = last;
    flat.dims[last - 1] = dim_multiply(size, size);
    merged.x = plan_slice_axis(p, plan_reshape(p, merged.x, &flat), last - 1,
                               (axis_range){0, size + 1, size});
    return merged;
}

static term without_repeats(planner *p, term t)
{
    for (int first = 0; first < t.labels.rank && plan_ok(p); first++)
        for (int second = first + 1; second < t.labels.rank; second++)
            if (t.labels.axes[first] == t.labels.axes[second])
                return without_repeats(p, merge_axes(p, t, first, second));
    return t;
}

static term summed_except(planner *p, term t, label_set kept)
{
    term rest = {t.x};
    bool reduced[MAX_RANK] = {0};
    for (int axis = 0; axis < t.labels.rank; axis++) {
        reduced[axis] = !(kept & LABEL_BIT(t.labels.axes[axis]));
        if (!reduced[axis])
            append_label(p, &rest.labels, t.labels.axes[axis]);
    }
    if (rest.labels.rank < t.labels.rank)
        rest.x = plan_reduce(p, REDUCE_SUM, t.x, reduced, false);
    return rest;
}

/* Axes of size 1 stretch to the other operand's size. */
static void note_sizes(const term *t, dim sizes[LABEL_COUNT])
{
    for (int axis = 0; axis < t->labels.rank; axis++)
        if (t->x->shape.dims[axis] != 1)
            sizes[t->labels.axes[axis]] = t->x->shape.dims[axis];
}

static shape shape_of_labels(const permutation *labels, const dim *sizes)
{
    shape s = {labels->rank};
    for (int i = 0; i < s.rank; i++)
        s.dims[i] = sizes[labels->axes[i]];
    return s;
}

static const slot *as_matrices(planner *p, const term *t, const label_set groups[3],
                               const dim *sizes)
{
    permutation order = {0};
    shape matrices = {3};
    for (int i = 0; i < 3; i++) {
        int first = order.rank;
        append_labels(p, &order, groups[i]);
        shape so_far = shape_of_labels(&order, sizes);
        matrices.dims[i] = shape_product(&so_far, first, so_far.rank);
    }
    shape whole = shape_of_labels(&order, sizes);
    return plan_reshape(p, plan_broadcast(p, arranged(p, t, &order), &whole), &matrices);
}

static term contract(planner *p, term a, term b, label_set kept)
{
    a = summed_except(p, a, kept | labels_of(&b.labels));
    b = summed_except(p, b, kept | labels_of(&a.labels));
    dim sizes[LABEL_COUNT];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = 1;
    note_sizes(&a, sizes);
    note_sizes(&b, sizes);
    label_set left = labels_of(&a.labels), right = labels_of(&b.labels);
    label_set batch = left & right & kept, inner = left & right & ~kept;
    const slot *rows = as_matrices(p, &a, (label_set[]){batch, left & ~right, inner}, sizes);
    const slot *columns = as_matrices(p, &b, (label_set[]){batch, inner, right & ~left}, sizes);
    term product = {plan_matmul(p, rows, columns, false, false)};
    append_labels(p, &product.labels, batch);
    append_labels(p, &product.labels, left & ~right);
    append_labels(p, &product.labels, right & ~left);
    shape result = shape_of_labels(&product.labels, sizes);
    product.x = plan_reshape(p, product.x, &result);
    return product;
}

static term read_term(planner *p, const char *at, const slot *x)
{
    int unnamed = (int)max_int(x->shape.rank - read_labels(p, at, 0).rank, 0);
    term t = {x, read_labels(p, at, ELLIPSIS_LABELS & ~(ELLIPSIS_LABELS >> unnamed))};
    plan_require(p, t.labels.rank == x->shape.rank, "the equation does not fit the shape %s",
                 shape_format(&x->shape).text);
    return t;
}

/* Without an arrow, the result has the letters that occur once. */
static permutation result_labels(planner *p, const char *equation, const term *terms, size_t count)
{
    label_set seen = 0, repeated = 0;
    for (size_t i = 0; i < count; i++) {
        for (int axis = 0; axis < terms[i].labels.rank; axis++) {
            repeated |= seen & LABEL_BIT(terms[i].labels.axes[axis]);
            seen |= LABEL_BIT(terms[i].labels.axes[axis]);
        }
    }
    const char *arrow = strstr(equation, "->");
    permutation labels = {0};
    if (arrow)
        labels = read_labels(p, arrow + 2, seen & ELLIPSIS_LABELS);
    else
        append_labels(p, &labels, seen & (ELLIPSIS_LABELS | ~repeated));
    plan_require(p, !(labels_of(&labels) & ~seen), "the result has a label that no operand has");
    return labels;
}

const slot *plan_einsum(planner *p, const char *equation, const slot *const *operands, size_t count)
{
    /* Evaluating a plan ahead of time recurses along its chain of steps. */
    enum { MAX_OPERANDS = 32 };
    term terms[MAX_OPERANDS] = {0};
    plan_supports(p, count > 0 && count <= MAX_OPERANDS, "it has %zu operands", count);
    const char *at = equation;
    for (size_t i = 0; i < count && plan_require(p, operands[i], "input %zu is missing", i); i++) {
        terms[i] = read_term(p, at, operands[i]);
        at += strcspn(at, ",-");
        plan_require(p, (*at == ',') == (i + 1 < count), "the equation is not for %zu operands",
                     count);
        at += *at == ',';
    }
    if (count == 0 || !plan_ok(p))
        return plan_scalar(p, DTYPE_FLOAT32, 0);
    permutation wanted = result_labels(p, equation, terms, count);
    term product = without_repeats(p, terms[0]);
    for (size_t i = 1; i < count; i++) {
        label_set kept = labels_of(&wanted);
        for (size_t later = i + 1; later < count; later++)
            kept |= labels_of(&terms[later].labels);
        product = contract(p, product, without_repeats(p, terms[i]), kept);
    }
    product = summed_except(p, product, labels_of(&wanted));
    return arranged(p, &product, &wanted);
}
