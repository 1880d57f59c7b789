/* What the operators' implementations have in common. */
#ifndef OPS_SUPPORT_H
#define OPS_SUPPORT_H

#include "ops/op.h"

#define DTYPES_ANY DTYPE_RANGE(DTYPE_BOOL, DTYPE_OPAQUE)

/* NULL if the input is omitted. */
static inline const tensor *op_optional(const op_call *call, size_t index)
{
    bool present = index < call->input_count && call->inputs[index].dtype != DTYPE_UNKNOWN;
    return present ? &call->inputs[index] : NULL;
}

/* Ends an `infer` by describing the first output. */
static inline nnprobe_status op_result(const op_call *call, dtype type, const shape *s)
{
    call->outputs[0].dtype = type;
    call->outputs[0].shape = *s;
    return NNPROBE_OK;
}

nnprobe_status op_check_axis(int axis, const shape *s, nnprobe_error *err);
/* That the inputs from `first` on, where present, have one type. */
nnprobe_status op_check_same_types(const op_call *call, size_t first, nnprobe_error *err);

/* float32 for the floats that fit in it, else float64 or int64. */
dtype compute_type(dtype type);

/* Gets `call` with its inputs and output in another type. `original` is the first input's own. */
typedef nnprobe_status typed_run(const op_call *call, dtype original, nnprobe_error *err);
/* Casts the inputs (three at most) to `type`, runs, and casts the result to the output's type.
 * Does nothing if the output is empty. */
nnprobe_status op_run_as(dtype type, typed_run *run, const op_call *call, nnprobe_error *err);

/* Fills the first output with `result`, transposed by `order`. */
void op_store_transposed(const op_call *call, const tensor *result, const permutation *order);

/* Fills the first output so that along each axis, index i reads index source(axis, i) of the first
 * input, which is taken to have the shape `from`. A negative index reads `fill`. */
typedef int64_t index_source(const op_call *call, const shape *from, int axis, int64_t index);
nnprobe_status op_copy_mapped(const op_call *call, const shape *from, index_source *source,
                              const void *fill, nnprobe_error *err);

#endif
