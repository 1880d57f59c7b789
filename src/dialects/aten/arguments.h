/* An operator's arguments by name. Each may be a literal, a value of the graph, None or absent;
 * the last two mean its default. */
#ifndef DIALECTS_ATEN_ARGUMENTS_H
#define DIALECTS_ATEN_ARGUMENTS_H

#include "dialects/steps.h"

typedef struct slot_list {
    const slot **items;
    size_t count;
} slot_list;

bool arg_given(const planner *p, const char *name);
/* Among the node's inputs, or -1. */
int arg_position(const planner *p, const char *name);

/* NULL if it is not given. */
const slot *arg_optional(planner *p, const char *name);
const slot *arg_tensor(planner *p, const char *name);
/* An item that is None is NULL. */
slot_list arg_tensors(planner *p, const char *name);
/* A tensor or a number, converted to `type`. */
const slot *arg_operand(planner *p, const char *name, dtype type);
/* The type that PyTorch converts two operands to. */
dtype arg_common_type(planner *p, const char *first, const char *second);

/* These two may give symbolic sizes. The rest defer until they have numbers. */
dim arg_dim(planner *p, const char *name, dim fallback);
int_list arg_dims(planner *p, const char *name);
int64_t arg_int(planner *p, const char *name, int64_t fallback);
int_list arg_ints(planner *p, const char *name);
double arg_real(planner *p, const char *name, double fallback);
/* As in PyTorch, a scalar is taken to have one axis. */
int arg_axis(planner *p, const char *name, int64_t fallback, int rank);
/* One number for all of `count` axes, or one for each. Leaves `out` alone if none is given. */
void arg_per_axis(planner *p, const char *name, int count, int64_t *out);
/* NULL if it is not given. */
const char *arg_text(planner *p, const char *name);
/* The position among the NULL-terminated `choices`; 0 if it is not given. Refuses any other. */
int arg_choice(planner *p, const char *name, const char *const *choices);
#define ARG_CHOICE(p, name, ...) arg_choice(p, name, (const char *const[]){__VA_ARGS__, NULL})
/* A literal, or NULL. */
const attribute *arg_literal(const planner *p, const char *name);

/* Defers unless `size` is a number. */
bool aten_needs_number(planner *p, dim size);
/* Fails unless `x` has from `least` to `most` axes. */
bool aten_needs_rank(planner *p, const slot *x, int least, int most);
/* Gives a scalar one axis. */
const slot *aten_with_axis(planner *p, const slot *x);

#endif
