/* A core operator: one row that every dialect shares. Each choice (layout, padding, rounding) is
 * explicit in its parameters, a struct that its family's header defines. */
#ifndef OPS_OP_H
#define OPS_OP_H

#include "base/thread_pool.h"
#include "graph/model.h"

/* What an operator does to the numbers. Analyses see through all but OP_COMPUTES. */
typedef enum op_effect {
    OP_COMPUTES,
    OP_REARRANGES, /* The same elements: reshape and transpose. */
    OP_CONVERTS    /* The same real values in another type: cast, quantize, dequantize. */
} op_effect;

/* How control flow reaches the interpreter, which lies above this layer. */
typedef struct subgraph_runner {
    void *context;
    /* Gives the outputs' values when running, and their types and shapes when inferring. */
    nnprobe_status (*call)(void *context, const graph *g, const tensor *inputs, tensor *outputs,
                           nnprobe_error *err);
    /* The contents of a variable, numbered like a value, or NULL if there is no such number. It is
     * itself NULL when inferring. */
    tensor *(*variable)(void *context, value_id number);
} subgraph_runner;

typedef struct op_call {
    const void *params;
    const tensor *inputs; /* An omitted optional input has DTYPE_UNKNOWN. */
    size_t input_count;
    tensor *outputs;
    size_t output_count;
    const tensor *packed; /* What `pack` made. */
    thread_pool *pool;    /* May be NULL. */
    const subgraph_runner *subgraphs;
} op_call;

typedef struct core_op {
    const char *name;
    struct {
        size_t min, max;
    } inputs;
    dtype_set dtypes; /* Of the first input. */
    op_effect effect;
    /* Validates, and sets the outputs' types and shapes. It reads no data. Ranks are known, but
     * dimensions may be symbolic or unknown. */
    nnprobe_status (*infer)(const op_call *call, nnprobe_error *err);
    /* Optional. Rewrites input `packed_input` in the form that `run` wants; `run` then gets that
     * input without data. For a constant this happens once, and the plan keeps the result. */
    nnprobe_status (*pack)(const op_call *call, tensor *out, nnprobe_error *err);
    size_t packed_input;
    /* With `pack`: whether it would make the same for two calls that agree in that input. */
    bool (*packs_alike)(const op_call *call, const op_call *other);
    /* Optional. Gives parameters with which `run` also does the work of the operator that alone
     * reads its result, to the same bits; or NULL. Constant operands have their data, but for
     * the packed one. */
    const void *(*absorb)(const op_call *call, const struct core_op *next, const op_call *next_call,
                          arena *a);
    /* Computes. The outputs are allocated beforehand, unless `makes_outputs` is set: for results
     * that share an input's storage, or whose shape depends on the data. */
    nnprobe_status (*run)(const op_call *call, nnprobe_error *err);
    bool makes_outputs;
    /* Control flow. `run` is called without `infer`, and sets the outputs whole. Where
     * call->subgraphs is NULL, `infer` leaves their types and ranks unknown. */
    bool runs_subgraphs;
    /* Optional. Multiply-accumulates, from the shapes; may be symbolic or unknown. */
    dim (*cost)(const op_call *call);
} core_op;

/* Checks the inputs against the row, then calls `infer`. */
nnprobe_status op_infer(const core_op *op, const op_call *call, nnprobe_error *err);
/* Infers, packs if call->packed is NULL, allocates and runs. On failure no output is left. */
nnprobe_status op_apply(const core_op *op, const op_call *call, nnprobe_error *err);

#endif
