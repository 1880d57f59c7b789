#include "graph/shape.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

dim shape_product(const shape *s, int first, int end)
{
    dim product = 1;
    for (int i = first; i < end; i++)
        product = dim_multiply(product, s->dims[i]);
    return product;
}

size_t shape_count(const shape *s)
{
    size_t count = 1;
    for (int i = 0; i < s->rank; i++)
        count *= (size_t)s->dims[i];
    return count;
}

bool shape_is_known(const shape *s)
{
    for (int i = 0; i < s->rank; i++)
        if (!dim_is_known(s->dims[i]))
            return false;
    return s->rank != RANK_UNKNOWN;
}

bool shape_equal(const shape *a, const shape *b)
{
    return a->rank == b->rank &&
           (a->rank <= 0 || memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(dim)) == 0);
}

nnprobe_status shape_check(const shape *s, nnprobe_error *err)
{
    /* Zeros are left out, so that every partial product is in range too. */
    int64_t count = 1;
    for (int i = 0; i < s->rank; i++) {
        dim size = s->dims[i];
        if (!dim_is_known(size) || size == 0)
            continue;
        if (size < 0)
            return error_invalid(err, "the shape %s has a negative dimension",
                                 shape_format(s).text);
        if (size > MAX_ELEMENTS / count)
            return error_limit(err, "the shape %s is over the limit of 2^40 elements",
                               shape_format(s).text);
        count *= size;
    }
    return NNPROBE_OK;
}

nnprobe_status shape_append(shape *s, dim size, nnprobe_error *err)
{
    if (s->rank >= MAX_RANK)
        return error_limit(err, "the rank is over the limit of %d", MAX_RANK);
    s->dims[s->rank++] = size;
    return NNPROBE_OK;
}

static dim broadcast_dim(dim a, dim b)
{
    if (a == 1 || a == b)
        return b;
    if (b == 1 || dim_is_known(a))
        return a;
    /* Two different symbols: either may turn out to be 1. */
    return dim_is_known(b) ? b : DIM_UNKNOWN;
}

nnprobe_status shape_broadcast(const shape *a, const shape *b, shape *out, nnprobe_error *err)
{
    shape result = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int back = 1; back <= result.rank; back++) {
        dim left = back <= a->rank ? a->dims[a->rank - back] : 1;
        dim right = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (left != 1 && right != 1 && dims_differ(left, right))
            return error_invalid(err, "the shapes %s and %s cannot be broadcast together",
                                 shape_format(a).text, shape_format(b).text);
        result.dims[result.rank - back] = broadcast_dim(left, right);
    }
    *out = result;
    return NNPROBE_OK;
}

void shape_strides(const shape *s, int64_t strides[MAX_RANK])
{
    int64_t stride = 1;
    for (int i = s->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= s->dims[i];
    }
}

shape shape_permute(const shape *s, const permutation *order)
{
    shape result = {.rank = order->rank};
    for (int i = 0; i < order->rank; i++)
        result.dims[i] = s->dims[order->axes[i]];
    return result;
}

shape shape_squeeze(const shape *s)
{
    shape result = {0};
    for (int i = 0; i < s->rank; i++)
        if (s->dims[i] != 1)
            result.dims[result.rank++] = s->dims[i];
    return result;
}

shape_text shape_format(const shape *s)
{
    if (s->rank <= 0)
        return s->rank == 0 ? (shape_text){"scalar"} : (shape_text){"?"};
    shape_text out = {""};
    for (int i = 0; i < s->rank; i++) {
        size_t used = strlen(out.text), room = sizeof out.text - used;
        if (dim_is_known(s->dims[i]))
            snprintf(out.text + used, room, "%s%lld", i ? "x" : "", (long long)s->dims[i]);
        else
            snprintf(out.text + used, room, "%s?", i ? "x" : "");
    }
    return out;
}

permutation permutation_identity(int rank)
{
    permutation order = {.rank = rank};
    for (int i = 0; i < rank; i++)
        order.axes[i] = i;
    return order;
}

permutation permutation_inverse(const permutation *order)
{
    permutation inverse = {.rank = order->rank};
    for (int i = 0; i < order->rank; i++)
        inverse.axes[order->axes[i]] = i;
    return inverse;
}

permutation permutation_move(int rank, int from, int to)
{
    permutation order = {.rank = rank};
    for (int i = 0, next = 0; i < rank; i++) {
        next += next == from;
        order.axes[i] = i == to ? from : next++;
    }
    return order;
}

bool permutation_is_valid(const permutation *order)
{
    unsigned seen = 0;
    for (int i = 0; i < order->rank; i++)
        if (order->axes[i] >= 0 && order->axes[i] < order->rank)
            seen |= 1U << order->axes[i];
    return seen == (1U << order->rank) - 1;
}

bool permutation_keeps_order(const permutation *order, const shape *s)
{
    int previous = -1;
    for (int i = 0; i < order->rank; i++) {
        int axis = order->axes[i];
        if (s->dims[axis] == 1)
            continue;
        if (axis < previous)
            return false;
        previous = axis;
    }
    return true;
}

shape_text permutation_format(const permutation *order)
{
    shape_text out = {"["};
    size_t used = 1;
    for (int i = 0; i < order->rank; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%d", i ? "," : "",
                                 order->axes[i]);
    out.text[used] = ']';
    return out;
}
