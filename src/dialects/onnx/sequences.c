#include "dialects/onnx/onnx.h"
#include "ops/sequence.h"

enum { MAKE, INSERT, ERASE, ITEM, LENGTH };

static void on_all_inputs(planner *p)
{
    static const core_op *const ops[] = {&op_sequence_make, &op_sequence_insert, &op_sequence_erase,
                                         &op_sequence_item, &op_sequence_length};
    size_t count;
    const slot **inputs = onnx_inputs(p, 0, &count);
    plan_output(p, 0, plan_emit(p, (step_request){ops[p->variant], NULL, 0, inputs, count}));
}

static void concat_from_sequence(planner *p)
{
    join_params params = {attribute_int(p, "axis", 0), attribute_int(p, "new_axis", 0) != 0};
    plan_output(p, 0, PLAN_STEP(p, &op_sequence_join, &params, plan_input(p, 0)));
}

/* As many parts of `size` as it takes; the last may be smaller. */
static int_list repeated_sizes(planner *p, dim length, dim size)
{
    enum { MAX_PARTS = 1 << 16 };
    if (!plan_require(p, size > 0, "split must be positive") ||
        !plan_supports(p, length / size <= MAX_PARTS, "over %d parts are not supported", MAX_PARTS))
        return (int_list){0};
    int64_t count = divide_up(length, size), *sizes = PLAN_NEW(p, int64_t, (size_t)count);
    for (int64_t i = 0; sizes && i < count; i++)
        sizes[i] = min_int(size, length - i * size);
    return (int_list){sizes, sizes ? (size_t)count : 0};
}

static void split_to_sequence(planner *p)
{
    const slot *x = plan_input(p, 0), *split = plan_input(p, 1);
    int axis = onnx_axis(p, 0, x->shape.rank);
    if (plan_is_abstract(p)) {
        plan_output(p, 0, plan_placeholder(p, DTYPE_OPAQUE, &(shape){0}));
        return;
    }
    int_list sizes =
        split && split->shape.rank > 0
            ? plan_peek_ints(p, split)
            : repeated_sizes(p, x->shape.dims[axis], split ? onnx_peek_dim(p, split) : 1);
    const slot **parts = PLAN_NEW(p, const slot *, sizes.count);
    bool dropped[MAX_RANK] = {0};
    dropped[axis] = !split && !attribute_int(p, "keepdims", 1);
    dim start = 0;
    for (size_t i = 0; i < sizes.count && plan_ok(p); i++) {
        parts[i] = plan_squeeze(
            p, plan_slice_axis(p, x, axis, (axis_range){start, 1, sizes.items[i]}), dropped);
        start = dim_add(start, sizes.items[i]);
    }
    plan_require(p, start == x->shape.dims[axis], "the parts do not add up to the axis");
    plan_output(p, 0, plan_emit(p, (step_request){&op_sequence_make, NULL, 0, parts, sizes.count}));
}

#define ON_SEQUENCES (RULE_KEEPS_TYPES | RULE_NEVER_FOLDS | RULE_TAKES_SEQUENCES)

/* clang-format off */
RULE_TABLE(onnx_sequence_rules, "",
    {"ConcatFromSequence", concat_from_sequence, 1, ROLE_COMPUTE, ON_SEQUENCES},
    {"SequenceAt", on_all_inputs, 2, ROLE_COMPUTE, ON_SEQUENCES, ITEM},
    {"SequenceConstruct", on_all_inputs, 1, ROLE_COMPUTE, ON_SEQUENCES, MAKE},
    {"SequenceEmpty", on_all_inputs, 0, ROLE_COMPUTE, ON_SEQUENCES, MAKE},
    {"SequenceErase", on_all_inputs, 1, ROLE_COMPUTE, ON_SEQUENCES, ERASE},
    {"SequenceInsert", on_all_inputs, 2, ROLE_COMPUTE, ON_SEQUENCES, INSERT},
    {"SequenceLength", on_all_inputs, 1, ROLE_COMPUTE, ON_SEQUENCES, LENGTH},
    {"SplitToSequence", split_to_sequence, 1, ROLE_COMPUTE, RULE_KEEPS_TYPES | RULE_NEVER_FOLDS});
