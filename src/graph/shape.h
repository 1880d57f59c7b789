#ifndef GRAPH_SHAPE_H
#define GRAPH_SHAPE_H

#include "base/error.h"
#include "graph/dim.h"

enum { MAX_RANK = 12, RANK_UNKNOWN = -1 };

/* No tensor may have more elements, so sizes in bits or bytes cannot overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 40)

typedef struct shape {
    int rank;
    dim dims[MAX_RANK];
} shape;

/* Output axis i is input axis axes[i], as in NumPy's transpose. */
typedef struct permutation {
    int rank;
    int axes[MAX_RANK];
} permutation;

typedef struct shape_text {
    char text[MAX_RANK * 21 + 8];
} shape_text;

/* The product of the dimensions from `first` up to, but not including, `end`. */
dim shape_product(const shape *s, int first, int end);
/* The element count of a known shape that passed shape_check. */
size_t shape_count(const shape *s);
bool shape_is_known(const shape *s);
bool shape_equal(const shape *a, const shape *b);
/* Refuses negative dimensions and counts over MAX_ELEMENTS. */
nnprobe_status shape_check(const shape *s, nnprobe_error *err);
/* Adds a last axis, unless that would pass MAX_RANK. */
nnprobe_status shape_append(shape *s, dim size, nnprobe_error *err);
/* NumPy's rule. */
nnprobe_status shape_broadcast(const shape *a, const shape *b, shape *out, nnprobe_error *err);
/* Row-major, in elements. */
void shape_strides(const shape *s, int64_t strides[MAX_RANK]);
shape shape_permute(const shape *s, const permutation *order);
/* Without the axes of size 1. */
shape shape_squeeze(const shape *s);
/* "1x3x?x?", for messages. */
shape_text shape_format(const shape *s);

permutation permutation_identity(int rank);
permutation permutation_inverse(const permutation *order);
/* Takes the axis at `from` out and puts it back at `to`. */
permutation permutation_move(int rank, int from, int to);
bool permutation_is_valid(const permutation *order);
/* True if the order leaves the elements of a tensor of this shape where they are. */
bool permutation_keeps_order(const permutation *order, const shape *s);
shape_text permutation_format(const permutation *order);

#endif
