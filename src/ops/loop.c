#include "ops/loop.h"

#include "base/numbers.h"
#include "ops/control_flow.h"
#include "ops/support.h"

enum { LIMIT, CONDITION, FIRST_CARRIED };

typedef LIST_OF(tensor) tensor_list;

typedef struct loop {
    const op_call *call;
    const loop_params *params;
    size_t scanned_count, collected_count;
    arena arena;
    /* The body's operands, laid out as for a counted loop. */
    tensor *inputs, *outputs;
    tensor_list *collections;
} loop;

static const tensor *scanned(const loop *l, size_t index)
{
    return &l->call->inputs[FIRST_CARRIED + l->params->carried_count + index];
}

static nnprobe_status check_one(const tensor *t, dtype type, const char *what, nnprobe_error *err)
{
    if (t && (t->dtype != type || dims_differ(shape_product(&t->shape, 0, t->shape.rank), 1)))
        return error_invalid(err, "the loop's %s must be one %s", what, dtype_name(type));
    return NNPROBE_OK;
}

static nnprobe_status loop_begin(loop *l, const op_call *call, nnprobe_error *err)
{
    const loop_params *p = call->params;
    *l = (loop){call, p};
    if (call->input_count < FIRST_CARRIED + p->carried_count ||
        call->output_count < p->carried_count)
        return error_invalid(err, "the loop has too few inputs or outputs");
    l->scanned_count = call->input_count - FIRST_CARRIED - p->carried_count;
    l->collected_count = call->output_count - p->carried_count;
    TRY(check_signature(p->body, call->input_count - (p->is_counted ? 0 : FIRST_CARRIED),
                        call->output_count + p->is_counted, err));
    TRY(check_one(op_optional(call, LIMIT), DTYPE_INT64, "limit", err));
    TRY(check_one(op_optional(call, CONDITION), DTYPE_BOOL, "condition", err));
    for (size_t i = FIRST_CARRIED; i < call->input_count; i++)
        if (!op_optional(call, i))
            return error_invalid(err, "an input of the loop is missing");
    for (size_t i = 0; i < l->scanned_count; i++)
        if (scanned(l, i)->shape.rank < 1 ||
            dims_differ(scanned(l, i)->shape.dims[0], scanned(l, 0)->shape.dims[0]))
            return error_invalid(err, "the scanned inputs differ in length");
    l->inputs = ARENA_NEW(&l->arena, tensor, call->input_count);
    l->outputs = ARENA_NEW(&l->arena, tensor, 1 + call->output_count);
    l->collections = ARENA_NEW(&l->arena, tensor_list, l->collected_count);
    TRY_ALLOC(l->inputs && l->outputs && l->collections, err);
    return NNPROBE_OK;
}

static nnprobe_status call_body(const loop *l, nnprobe_error *err)
{
    const subgraph_runner *runner = l->call->subgraphs;
    bool is_counted = l->params->is_counted;
    return runner->call(runner->context, l->params->body,
                        l->inputs + (is_counted ? 0 : FIRST_CARRIED), l->outputs + !is_counted,
                        err);
}

static shape item_shape(const shape *s)
{
    shape item = {.rank = s->rank - 1};
    memcpy(item.dims, s->dims + 1, (size_t)item.rank * sizeof(dim));
    return item;
}

static nnprobe_status stacked_shape(const shape *item, dim count, shape *out, nnprobe_error *err)
{
    *out = (shape){item->rank == RANK_UNKNOWN ? RANK_UNKNOWN : 1, {count}};
    for (int i = 0; i < item->rank; i++)
        TRY(shape_append(out, item->dims[i], err));
    return NNPROBE_OK;
}

/* Widens the carried shapes until one more round would not change them. */
static nnprobe_status infer_rounds(loop *l, nnprobe_error *err)
{
    const op_call *call = l->call;
    size_t carried = l->params->carried_count;
    l->inputs[LIMIT].dtype = DTYPE_INT64;
    l->inputs[CONDITION].dtype = DTYPE_BOOL;
    for (size_t i = FIRST_CARRIED; i < call->input_count; i++) {
        const shape *s = &call->inputs[i].shape;
        l->inputs[i] =
            (tensor){call->inputs[i].dtype, i < FIRST_CARRIED + carried ? *s : item_shape(s)};
    }
    for (bool changed = true; changed;) {
        TRY(call_body(l, err));
        changed = false;
        for (size_t i = 0; i < carried; i++) {
            tensor *state = &l->inputs[FIRST_CARRIED + i];
            shape before = state->shape;
            generalize_type(state, &l->outputs[1 + i]);
            changed |= !shape_equal(&before, &state->shape);
            call->outputs[i] = *state;
        }
    }
    dim rounds = l->scanned_count > 0 ? scanned(l, 0)->shape.dims[0] : DIM_UNKNOWN;
    for (size_t i = carried; i < call->output_count; i++) {
        call->outputs[i].dtype = l->outputs[1 + i].dtype;
        TRY(stacked_shape(&l->outputs[1 + i].shape, rounds, &call->outputs[i].shape, err));
    }
    return NNPROBE_OK;
}

static nnprobe_status loop_infer(const op_call *call, nnprobe_error *err)
{
    for (size_t i = 0; i < call->output_count; i++)
        call->outputs[i] = (tensor){.shape.rank = RANK_UNKNOWN};
    loop l;
    nnprobe_status status = loop_begin(&l, call, err);
    if (status == NNPROBE_OK && call->subgraphs)
        status = infer_rounds(&l, err);
    arena_free(&l.arena);
    return status;
}

static nnprobe_status replace_with_copy(tensor *t, dtype type, const shape *s, const void *data,
                                        nnprobe_error *err)
{
    tensor_release(t);
    TRY(tensor_new(type, s, t, err));
    memcpy(t->data, data, tensor_bytes(t));
    return NNPROBE_OK;
}

static tensor take(tensor *t)
{
    tensor taken = *t;
    *t = (tensor){0};
    return taken;
}

static nnprobe_status run_round(loop *l, int64_t round, nnprobe_error *err)
{
    size_t carried = l->params->carried_count;
    TRY(replace_with_copy(&l->inputs[LIMIT], DTYPE_INT64, &(shape){0}, &round, err));
    for (size_t i = 0; i < l->scanned_count; i++) {
        shape item = item_shape(&scanned(l, i)->shape);
        TRY(replace_with_copy(&l->inputs[FIRST_CARRIED + carried + i], scanned(l, i)->dtype, &item,
                              tensor_at(scanned(l, i), (size_t)round * shape_count(&item)), err));
    }
    TRY_AT(call_body(l, err), err, "round %lld", (long long)round);
    for (size_t i = 0; i < carried; i++)
        tensor_replace(&l->inputs[FIRST_CARRIED + i], take(&l->outputs[1 + i]));
    for (size_t i = 0; i < l->collected_count; i++) {
        tensor *item = LIST_ADD(&l->arena, &l->collections[i]);
        TRY_ALLOC(item, err);
        *item = take(&l->outputs[1 + carried + i]);
    }
    if (l->params->is_counted)
        tensor_replace(&l->inputs[CONDITION], take(&l->outputs[0]));
    return check_one(&l->inputs[CONDITION], DTYPE_BOOL, "condition", err);
}

static tensor declared_item(const loop *l, size_t index)
{
    const loop_params *p = l->params;
    value_id id = p->body->outputs.items[p->is_counted + p->carried_count + index];
    const value *declared = id == NO_VALUE ? &(value){0} : model_value(p->model, id);
    tensor item = {declared->dtype, {.rank = (int)max_int(declared->shape.rank, 0)}};
    for (int i = 0; i < item.shape.rank; i++)
        item.shape.dims[i] = dim_is_known(declared->shape.dims[i]) ? declared->shape.dims[i] : 0;
    return item;
}

static nnprobe_status stack_collection(const loop *l, size_t index, tensor *out, nnprobe_error *err)
{
    const tensor_list *items = &l->collections[index];
    tensor first = items->count > 0 ? items->items[0] : declared_item(l, index);
    shape stacked;
    TRY(stacked_shape(&first.shape, (dim)items->count, &stacked, err));
    TRY(tensor_new(first.dtype, &stacked, out, err));
    for (size_t i = 0; i < items->count; i++) {
        const tensor *item = &items->items[i];
        if (item->dtype != first.dtype || !shape_equal(&item->shape, &first.shape))
            return error_invalid(err, "a collected output changes from %s to %s in round %zu",
                                 shape_format(&first.shape).text, shape_format(&item->shape).text,
                                 i);
        memcpy(tensor_at(out, i * tensor_count(item)), item->data, tensor_bytes(item));
    }
    return NNPROBE_OK;
}

static nnprobe_status run_rounds(loop *l, nnprobe_error *err)
{
    const op_call *call = l->call;
    size_t carried = l->params->carried_count;
    const tensor *limit = op_optional(call, LIMIT), *condition = op_optional(call, CONDITION);
    int64_t rounds = limit ? *(const int64_t *)limit->data : INT64_MAX;
    if (l->scanned_count > 0)
        rounds = min_int(rounds, scanned(l, 0)->shape.dims[0]);
    for (size_t i = CONDITION; i < FIRST_CARRIED + carried; i++)
        l->inputs[i] = tensor_share(&call->inputs[i]);
    if (!condition)
        TRY(replace_with_copy(&l->inputs[CONDITION], DTYPE_BOOL, &(shape){0}, &(uint8_t){1}, err));
    for (int64_t round = 0; round < rounds && *(const uint8_t *)l->inputs[CONDITION].data; round++)
        TRY(run_round(l, round, err));
    for (size_t i = 0; i < carried; i++)
        call->outputs[i] = take(&l->inputs[FIRST_CARRIED + i]);
    for (size_t i = 0; i < l->collected_count; i++)
        TRY(stack_collection(l, i, &call->outputs[carried + i], err));
    return NNPROBE_OK;
}

static nnprobe_status loop_run(const op_call *call, nnprobe_error *err)
{
    loop l;
    nnprobe_status status = loop_begin(&l, call, err);
    if (status == NNPROBE_OK)
        status = run_rounds(&l, err);
    if (status != NNPROBE_OK)
        tensors_release(call->outputs, call->output_count);
    tensors_release(l.inputs, call->input_count);
    tensors_release(l.outputs, 1 + call->output_count);
    for (size_t i = 0; l.collections && i < l.collected_count; i++)
        tensors_release(l.collections[i].items, l.collections[i].count);
    arena_free(&l.arena);
    return status;
}

const core_op op_loop = {
    .name = "Loop",
    .inputs = {0, SIZE_MAX},
    .infer = loop_infer,
    .run = loop_run,
    .runs_subgraphs = true,
};
