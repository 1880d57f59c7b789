/* Steps that every dialect emits. Axes count from 0: plan_axis resolves a file's. */
#ifndef DIALECTS_STEPS_H
#define DIALECTS_STEPS_H

#include "dialects/planner.h"
#include "kernels/functions.h"

/* A negative axis counts from the end. Fails, and gives 0, if there is no such axis. */
int plan_axis(planner *p, int64_t axis, int rank);
/* Marks the listed axes. Fails if one is listed twice. */
void plan_axis_set(planner *p, int_list axes, int rank, bool chosen[MAX_RANK]);
/* These fail past MAX_RANK. The second also fails unless each axis is listed once. */
shape plan_shape_of(planner *p, int_list dims);
permutation plan_permutation_of(planner *p, int_list axes);
/* Replaces a -1 in `wanted` by what the element count of `from` leaves for it. */
shape plan_complete_shape(planner *p, const shape *from, shape wanted);

/* Adds a step whose `count` results are the node's first outputs. */
void plan_emit_outputs(planner *p, step_request request, size_t count);
/* One step that takes all of the node's inputs and gives all of its outputs. */
void plan_whole_node(planner *p, const core_op *op, const void *params, size_t params_size);

/* These give `x` itself where there is nothing to do, and NULL for NULL. */
const slot *plan_cast(planner *p, const slot *x, dtype type);
const slot *plan_reshape(planner *p, const slot *x, const shape *s);

const slot *plan_transpose(planner *p, const slot *x, const permutation *order);
const slot *plan_move_axis(planner *p, const slot *x, int from, int to);
/* Adds an axis of size 1, which becomes axis `axis`. */
const slot *plan_unsqueeze(planner *p, const slot *x, int axis);
/* Removes the chosen axes, which must have size 1. */
const slot *plan_squeeze(planner *p, const slot *x, const bool chosen[MAX_RANK]);
/* Shapes a vector so that it broadcasts along `axis` of a tensor of this rank. */
const slot *plan_along_axis(planner *p, const slot *vector, int axis, int rank);
const slot *plan_broadcast(planner *p, const slot *x, const shape *s);
const slot *plan_tile(planner *p, const slot *x, int_list repeats);
const slot *plan_concat(planner *p, const slot *const *parts, size_t count, int axis);
const slot *plan_gather(planner *p, const slot *x, const slot *indices, int axis);

/* Elements start, start + step, ... along one axis. */
typedef struct axis_range {
    int64_t start, step;
    dim count;
} axis_range;

/* Python's [start:end:step] of an axis: negative bounds count from the end, and both are clamped.
 * Any but `step` may be symbolic. */
axis_range plan_python_range(planner *p, dim length, dim start, dim end, int64_t step);
/* One range per axis of `x`. */
const slot *plan_slice(planner *p, const slot *x, const axis_range ranges[MAX_RANK]);
const slot *plan_slice_axis(planner *p, const slot *x, int axis, axis_range range);
/* Makes the node's outputs from consecutive parts of `x`, one per size. */
void plan_split(planner *p, const slot *x, int axis, int_list sizes);

const slot *plan_unary(planner *p, unary_function function, const slot *x);
const slot *plan_binary(planner *p, binary_function function, const slot *a, const slot *b);
/* With a number of a's type as the second operand. */
const slot *plan_binary_number(planner *p, binary_function function, const slot *a, double b);
/* `a` itself if `b` is NULL. */
const slot *plan_add_optional(planner *p, const slot *a, const slot *b);
const slot *plan_clamp(planner *p, const slot *x, double low, double high);
const slot *plan_select(planner *p, const slot *condition, const slot *a, const slot *b);
const slot *plan_reduce(planner *p, reduction kind, const slot *x, const bool reduced[MAX_RANK],
                        bool keeps_axes);
/* Over the axes from `first` up to, but not including, `end`, which stay with size 1. */
const slot *plan_reduce_range(planner *p, reduction kind, const slot *x, int first, int end);
const slot *plan_softmax(planner *p, const slot *x, int axis, bool logarithm);
const slot *plan_matmul(planner *p, const slot *a, const slot *b, bool transpose_a,
                        bool transpose_b);

/* One step that reads all of the node's inputs and makes all of its outputs. */
void plan_node_as_step(planner *p, const core_op *op, const void *params, size_t params_size);

/* SHAPE(batch, 3, height, width) is the address of such a shape. */
#define SHAPE(...) (&(shape){(int)(sizeof((dim[]){__VA_ARGS__}) / sizeof(dim)), {__VA_ARGS__}})
#define PERMUTATION(...) \
    (&(permutation){(int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), {__VA_ARGS__}})

#endif
