/* Operators that hold subgraphs. */
#ifndef OPS_CONTROL_FLOW_H
#define OPS_CONTROL_FLOW_H

#include "ops/op.h"

/* (the graph's inputs...), giving its outputs. */
typedef struct call_params {
    const graph *graph;
} call_params;
extern const core_op op_call_graph;

/* (one bool, the branches' inputs...), giving the outputs of the branch that it picks. */
typedef struct branch_params {
    const graph *if_true, *if_false;
} branch_params;
extern const core_op op_branch;

nnprobe_status check_signature(const graph *g, size_t inputs, size_t outputs, nnprobe_error *err);
/* Leaves in `t` what the two types and shapes have in common. */
void generalize_type(tensor *t, const tensor *other);

#endif
