#include "ops/sequence.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "kernels/convert.h"
#include "ops/movement.h"
#include "ops/support.h"

enum { ITEM_ALIGNMENT = 64 };

/* The start of a list's storage. The items' elements follow it. */
typedef struct sequence {
    size_t count;
    tensor items[];
} sequence;

typedef struct item_span {
    const tensor *items;
    size_t count;
} item_span;

static item_span items_of(const op_call *call)
{
    const sequence *list = call->inputs[0].data;
    return (item_span){list->items, list->count};
}

static nnprobe_status gather_spans(const item_span *spans, size_t span_count, tensor *out,
                                   nnprobe_error *err)
{
    size_t count = 0, size = 0;
    for (const item_span *span = spans; span < spans + span_count; span++)
        for (size_t i = 0; i < span->count; i++, count++)
            size += round_up(tensor_bytes(&span->items[i]), ITEM_ALIGNMENT);
    size_t at = round_up(sizeof(sequence) + count * sizeof(tensor), ITEM_ALIGNMENT);
    TRY(tensor_new(DTYPE_UINT8, &(shape){1, {(dim)(at + size)}}, out, err));
    *out = (tensor){DTYPE_OPAQUE, {0}, out->data, out->storage};
    sequence *list = out->data;
    list->count = 0;
    for (const item_span *span = spans; span < spans + span_count; span++) {
        for (const tensor *item = span->items; item < span->items + span->count; item++) {
            if (dtype_size(item->dtype) == 0 ||
                (list->count > 0 && item->dtype != list->items[0].dtype))
                return error_invalid(err, "a sequence must hold tensors of one type");
            void *copy = memcpy((char *)list + at, item->data, tensor_bytes(item));
            list->items[list->count++] = (tensor){item->dtype, item->shape, copy, out->storage};
            at += round_up(tensor_bytes(item), ITEM_ALIGNMENT);
        }
    }
    return NNPROBE_OK;
}

/* `limit` is the highest position allowed, and the default. */
static nnprobe_status read_position(const op_call *call, size_t input, int64_t limit, size_t *out,
                                    nnprobe_error *err)
{
    const tensor *given = op_optional(call, input);
    int64_t position = limit, count = (int64_t)items_of(call).count;
    if (given && (!dtype_is_integer(given->dtype) || tensor_count(given) != 1))
        return error_invalid(err, "the position must be one integer");
    if (given)
        convert(loops_for_cpu(), given->dtype, given->data, DTYPE_INT64, &position, 1);
    if (position < -count || position > limit)
        return error_invalid(err, "there is no position %lld among %lld items", (long long)position,
                             (long long)count);
    *out = (size_t)(position < 0 ? position + count : position);
    return NNPROBE_OK;
}

static nnprobe_status gives_list(const op_call *call, nnprobe_error *err)
{
    (void)err;
    return op_result(call, DTYPE_OPAQUE, &(shape){0});
}

static nnprobe_status gives_unknown(const op_call *call, nnprobe_error *err)
{
    (void)err;
    return op_result(call, DTYPE_UNKNOWN, &(shape){.rank = RANK_UNKNOWN});
}

static nnprobe_status gives_number(const op_call *call, nnprobe_error *err)
{
    (void)err;
    return op_result(call, DTYPE_INT64, &(shape){0});
}

static nnprobe_status make_run(const op_call *call, nnprobe_error *err)
{
    return gather_spans(&(item_span){call->inputs, call->input_count}, 1, call->outputs, err);
}

static nnprobe_status insert_run(const op_call *call, nnprobe_error *err)
{
    item_span old = items_of(call);
    size_t at = 0;
    TRY(read_position(call, 2, (int64_t)old.count, &at, err));
    item_span spans[] = {{old.items, at}, {&call->inputs[1], 1}, {old.items + at, old.count - at}};
    return gather_spans(spans, COUNT_OF(spans), call->outputs, err);
}

static nnprobe_status erase_run(const op_call *call, nnprobe_error *err)
{
    item_span old = items_of(call);
    size_t at = 0;
    TRY(read_position(call, 1, (int64_t)old.count - 1, &at, err));
    item_span spans[] = {{old.items, at}, {old.items + at + 1, old.count - at - 1}};
    return gather_spans(spans, COUNT_OF(spans), call->outputs, err);
}

static nnprobe_status item_run(const op_call *call, nnprobe_error *err)
{
    item_span all = items_of(call);
    size_t at = 0;
    TRY(read_position(call, 1, (int64_t)all.count - 1, &at, err));
    call->outputs[0] = tensor_share(&all.items[at]);
    return NNPROBE_OK;
}

static nnprobe_status length_run(const op_call *call, nnprobe_error *err)
{
    TRY(tensor_new(DTYPE_INT64, &(shape){0}, call->outputs, err));
    *(int64_t *)call->outputs[0].data = (int64_t)items_of(call).count;
    return NNPROBE_OK;
}

static nnprobe_status join_parts(const op_call *call, tensor *parts, size_t count,
                                 nnprobe_error *err)
{
    const join_params *p = call->params;
    int rank = parts[0].shape.rank + p->is_new_axis;
    if (p->axis < -rank || p->axis >= rank)
        return error_invalid(err, "there is no axis %lld at rank %d", (long long)p->axis, rank);
    concat_params along = {(int)(p->axis < 0 ? p->axis + rank : p->axis)};
    for (size_t i = 0; p->is_new_axis && i < count; i++) {
        TRY(shape_append(&parts[i].shape, 1, err));
        if (parts[i].shape.rank != rank)
            return error_invalid(err, "the items differ in rank");
        permutation order = permutation_move(rank, rank - 1, along.axis);
        parts[i].shape = shape_permute(&parts[i].shape, &order);
    }
    return op_apply(&op_concat, &(op_call){&along, parts, count, call->outputs, 1}, err);
}

static nnprobe_status join_run(const op_call *call, nnprobe_error *err)
{
    item_span all = items_of(call);
    if (all.count == 0)
        return error_invalid(err, "the sequence is empty");
    tensor *parts = calloc(all.count, sizeof *parts);
    TRY_ALLOC(parts, err);
    nnprobe_status status =
        join_parts(call, memcpy(parts, all.items, all.count * sizeof *parts), all.count, err);
    free(parts);
    return status;
}

const core_op op_sequence_make = {
    .name = "making a sequence",
    .inputs = {0, SIZE_MAX},
    .infer = gives_list,
    .run = make_run,
    .makes_outputs = true,
};

#define ON_A_LIST(least, most, inference, computation)                                             \
    {                                                                                              \
        .name = "a sequence operator", .inputs = {least, most}, .dtypes = DTYPE_BIT(DTYPE_OPAQUE), \
        .infer = (inference), .run = (computation), .makes_outputs = true                          \
    }

const core_op op_sequence_insert = ON_A_LIST(2, 3, gives_list, insert_run);
const core_op op_sequence_erase = ON_A_LIST(1, 2, gives_list, erase_run);
const core_op op_sequence_item = ON_A_LIST(2, 2, gives_unknown, item_run);
const core_op op_sequence_length = ON_A_LIST(1, 1, gives_number, length_run);
const core_op op_sequence_join = ON_A_LIST(1, 1, gives_unknown, join_run);
