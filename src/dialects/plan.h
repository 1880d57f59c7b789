/* What one node computes for given input types and shapes: a short list of core operators. Once
 * built and prepared a plan never changes, so threads may share it. */
#ifndef DIALECTS_PLAN_H
#define DIALECTS_PLAN_H

#include "dialects/planner.h"

/* Tensors of up to this many elements are worked out eagerly: shapes, axes and scales. */
enum { SMALL_TENSOR_ELEMENTS = 64 };

static inline bool shape_is_small(const shape *s)
{
    return shape_is_known(s) && shape_count(s) <= SMALL_TENSOR_ELEMENTS;
}

/* What is known of a value that a node reads. */
typedef struct operand {
    dtype dtype;
    const shape *shape;
    /* Of a value that is not constant; NULL if they are not known. If `is_symbolic`, they are an
     * int64 tensor of `dim` values. */
    const tensor *contents;
    bool is_symbolic;
    bool is_constant;
    bool is_overwritten; /* It is not what its producer made. */
} operand;

/* The nodes that the one being planned runs within, innermost first. A node of a function's body
 * may take attributes from the node that calls the function. */
typedef struct call_frame {
    const node *node;
    const struct call_frame *outer;
} call_frame;

struct value_watch;

/* How plans reach the values of a model. */
typedef struct value_source {
    void *context;
    operand (*describe)(void *context, value_id id);
    /* A share of the value. While planning, only constants are asked for. */
    nnprobe_status (*fetch)(void *context, value_id id, tensor *out, nnprobe_error *err);
    const subgraph_runner *subgraphs;
    thread_pool *pool;
    bool is_abstract; /* Shapes may be symbolic, and the plan will not run. */
    const call_frame *frame;
    /* Takes over the new contents of state that a node writes in place. May be NULL. */
    void (*store)(void *context, value_id id, tensor contents);
    /* Told of a value that a watch forbids. Where it is NULL, nothing is watched. */
    void (*note_hazard)(void *context, const node *n, const struct value_watch *limits,
                        int64_t number);
} value_source;

/* What an attribute stands for: itself, unless it is a reference. NULL if nothing supplies it. */
const attribute *attribute_resolve(const attribute *a, const call_frame *frame);

typedef struct plan plan;

/* An attribute that a rule has asked for, whether or not the node has it. */
typedef struct setting {
    const char *name;
    attribute_kind kind;
    bool is_list;
    double number;              /* What it stood for, if it is one number. */
    const char *const *choices; /* The words that it may be, up to a NULL; or NULL. */
} setting;

typedef struct setting_list {
    setting *items;
    size_t count, capacity;
} setting_list;

/* In an abstract run, *out may be NULL on success: only a real run can tell. */
nnprobe_status plan_build(const model *m, const node *n, const rule *r, const value_source *source,
                          plan **out, nnprobe_error *err);
/* Takes over those of an earlier plan's packed weights that it would only make again. */
nnprobe_status plan_borrow_weights(plan *made, const plan *earlier, nnprobe_error *err);
/* Runs the constant steps and packs the weights, for a plan that will run many times. In a model
 * that `is_large`, fully connected layers leave their weights where they are stored. */
nnprobe_status plan_prepare(plan *made, const value_source *source, bool is_large,
                            nnprobe_error *err);
plan *plan_share(plan *made);
void plan_release(plan *made);

/* Whether planning the node again would give the same plan. */
bool plan_fits(const plan *made, const value_source *source);
/* Gives one tensor per output of the node, left empty for an omitted one. */
nnprobe_status plan_run(const plan *made, const value_source *source, tensor *outputs,
                        nnprobe_error *err);

/* The memory that its own copies of constants take, beyond those of `other`, which may be NULL. */
size_t plan_kept_bytes(const plan *made, const plan *other);
/* Whether its rule has looked at contents, producers or declarations, which differ between nodes
 * with the same attributes and the same types and shapes of inputs. */
bool plan_is_particular(const plan *made);
const node_traits *plan_traits(const plan *made);
const setting_list *plan_settings(const plan *made);
/* Visits each lone number that the plan computes with: literals, slopes and bounds. */
void plan_visit_numbers(const plan *made, void (*visit)(void *context, double number),
                        void *context);
dim plan_macs(const plan *made);
/* Why a node that an abstract run could plan cannot really run; or NULL. */
const char *plan_obstacle(const plan *made);
/* NULL for an omitted output. */
const slot *plan_result(const plan *made, size_t index);
/* The values that plan_run fetches. */
const id_list *plan_reads(const plan *made);
/* Whether all that it fetches or loads is small. */
bool plan_reads_little(const plan *made);
/* What an abstract run can tell of a small output's contents. It borrows from the plan. */
operand plan_sketch(plan *made, size_t index, const value_source *source);

#endif
