/* Steps that count, search and address elements by index tensors. */
#ifndef DIALECTS_INDEXING_H
#define DIALECTS_INDEXING_H

#include "dialects/steps.h"
#include "ops/scatter.h"

/* The int64 vector 0, 1, ... count - 1. */
const slot *plan_iota(planner *p, dim count);
/* The same, shaped to broadcast along one axis of a tensor of this shape. */
const slot *plan_coordinates(planner *p, const shape *s, int axis);
/* Column minus row, over the last two axes of this shape. */
const slot *plan_diagonal_numbers(planner *p, const shape *s);
/* The int64 coordinates of what is not zero, as [rank, number found]. */
const slot *plan_find_nonzero(planner *p, const slot *x);
/* Python's range of three scalars of one type, which may be a float type. */
const slot *plan_range(planner *p, const slot *start, const slot *limit, const slot *step);
/* Python's x[index]; NULL for NULL. */
const slot *plan_item(planner *p, const slot *x, int64_t index);
/* Joins along a new axis. Overwrites `parts`. */
const slot *plan_stack(planner *p, const slot **parts, size_t count, int axis);
const slot *plan_flatten(planner *p, const slot *x);
const slot *plan_reverse(planner *p, const slot *x, int axis);

/* NumPy's take_along_axis and put_along_axis. */
const slot *plan_gather_elements(planner *p, const slot *x, const slot *indices, int axis);
const slot *plan_scatter_elements(planner *p, const slot *x, const slot *indices,
                                  const slot *updates, int axis, scatter_params how);
/* The last axis of `indices` holds coordinates of x's leading axes, after the common ones. */
const slot *plan_gather_tuples(planner *p, const slot *x, const slot *indices, int batch_rank);
const slot *plan_scatter_tuples(planner *p, const slot *x, const slot *indices, const slot *updates,
                                scatter_params how);
/* The int64 indices of the best `count` along an axis, best first. */
const slot *plan_top_indices(planner *p, const slot *x, int axis, dim count, bool smallest);

#endif
