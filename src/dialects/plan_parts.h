/* The inside of a plan, for the files that build, evaluate and run it. */
#ifndef DIALECTS_PLAN_PARTS_H
#define DIALECTS_PLAN_PARTS_H

#include <stdatomic.h>

#include "dialects/plan.h"

typedef enum slot_origin {
    FROM_LITERAL,
    FROM_VALUE,
    FROM_STORED,
    FROM_STEP,
    FROM_NOWHERE
} slot_origin;

typedef struct plan_slot {
    slot public; /* First, so that a rule's pointer leads back here. */
    size_t number;
    slot_origin origin;
    value_id id;         /* FROM_VALUE */
    const value *stored; /* FROM_VALUE and FROM_STORED */
    struct plan_step *step;
    tensor contents; /* Empty until evaluated. */
    bool is_symbolic, was_evaluated;
    /* The plan holds only while the value has these contents, or this history. */
    bool guards_contents, guards_history, was_overwritten;
    bool is_needed;
    const struct value_watch *watch;     /* May be NULL. */
    const struct plan_step *last_reader; /* NULL if it must last to the end. */
} plan_slot;

typedef struct plan_step {
    const core_op *op;
    const void *params;
    plan_slot **inputs, **outputs; /* An omitted input is NULL. */
    size_t input_count, output_count;
    tensor packed;
    bool is_needed;
} plan_step;

typedef struct plan_write {
    value_id state;
    size_t output; /* As given to plan_write_state. */
    plan_slot *contents;
} plan_write;

struct plan {
    arena arena;
    atomic_size_t owners;
    const model *model;
    const node *node;
    /* If the node has references: what each of its attributes stood for. Otherwise NULL. */
    const attribute **bindings;
    LIST_OF(plan_slot *) slots;
    LIST_OF(plan_step *) steps;
    plan_slot **outputs;
    size_t output_count;
    LIST_OF(plan_write) writes;
    size_t widest_step; /* The most inputs and outputs that one step has. */
    id_list reads;
    setting_list settings; /* Not noted in an abstract run. */
    node_traits traits;
    dim macs;
    const char *obstacle;
    bool is_particular;
};

/* The slot's type and shape, with whatever contents it has. It borrows them. */
static inline tensor slot_tensor(const plan_slot *s)
{
    if (!s)
        return (tensor){0};
    return s->contents.data && !s->is_symbolic ? s->contents
                                               : (tensor){s->public.dtype, s->public.shape};
}

/* `operands` holds the step's inputs, then room for its outputs. */
static inline op_call step_call(const plan_step *step, tensor *operands, const value_source *source)
{
    return (op_call){.params = step->params,
                     .inputs = operands,
                     .input_count = step->input_count,
                     .outputs = operands + step->input_count,
                     .output_count = step->output_count,
                     .packed = step->packed.data ? &step->packed : NULL,
                     .pool = source->pool,
                     .subgraphs = source->subgraphs};
}

/* Fills in the slot's contents if they can be known. */
nnprobe_status slot_evaluate(plan_slot *s, const value_source *source, nnprobe_error *err);
/* Whether an abstract run follows such a tensor element by element. */
bool slot_can_be_symbolic(const plan_slot *s);
/* Computes a step's one result, as dimensions, from inputs that are not all numbers. Leaves *out
 * empty if it cannot. */
nnprobe_status step_evaluate_symbols(const plan_step *step, tensor *out, nnprobe_error *err);
/* For a plan whose constants are evaluated. Its needs must be traced before, and again after. */
void plan_fuse_steps(plan *made);
/* Has layers and lookups read large constants where they are stored, a piece at a time. For a plan
 * whose constants are not evaluated yet. */
nnprobe_status plan_stream_weights(plan *made, bool is_large, nnprobe_error *err);
/* The node_work of its needed steps. */
unsigned plan_work(const plan *made);
/* Marks what the outputs need, and when each slot is last read. */
nnprobe_status plan_trace_needs(plan *made, nnprobe_error *err);

#endif
