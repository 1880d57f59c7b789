#include "dialects/plan.h"

#include <stdlib.h>

#include "base/budget.h"
#include "base/numbers.h"
#include "dialects/plan_parts.h"
#include "dialects/watch.h"

plan *plan_share(plan *made)
{
    atomic_fetch_add(&made->owners, 1);
    return made;
}

void plan_release(plan *made)
{
    if (!made || atomic_fetch_sub(&made->owners, 1) != 1)
        return;
    for (size_t i = 0; i < made->slots.count; i++)
        tensor_release(&made->slots.items[i]->contents);
    for (size_t i = 0; i < made->steps.count; i++)
        tensor_release(&made->steps.items[i]->packed);
    arena_free(&made->arena);
    free(made);
}

static size_t owned_bytes(const tensor *t)
{
    return t->storage ? tensor_bytes(t) : 0;
}

size_t plan_kept_bytes(const plan *made, const plan *other)
{
    size_t total = 0;
    for (size_t i = 0; i < made->slots.count; i++)
        total += owned_bytes(&made->slots.items[i]->contents);
    for (size_t i = 0; i < made->steps.count; i++) {
        const tensor *packed = &made->steps.items[i]->packed;
        if (!other || i >= other->steps.count || other->steps.items[i]->packed.data != packed->data)
            total += owned_bytes(packed);
    }
    return total;
}

bool plan_is_particular(const plan *made)
{
    return made->is_particular;
}

const node_traits *plan_traits(const plan *made)
{
    return &made->traits;
}

const char *plan_obstacle(const plan *made)
{
    return made->obstacle;
}

dim plan_macs(const plan *made)
{
    return made->macs;
}

const slot *plan_result(const plan *made, size_t index)
{
    return made->outputs[index] ? &made->outputs[index]->public : NULL;
}

const id_list *plan_reads(const plan *made)
{
    return &made->reads;
}

bool plan_reads_little(const plan *made)
{
    for (size_t i = 0; i < made->slots.count; i++) {
        const plan_slot *s = made->slots.items[i];
        if (s->is_needed && s->stored && !shape_is_small(&s->public.shape))
            return false;
    }
    return true;
}

static bool reads_input(const plan_step *step, size_t index)
{
    return step->inputs[index] && !(step->packed.data && index == step->op->packed_input);
}

static void trace_step(plan_step *step)
{
    step->is_needed = step->op->runs_subgraphs && step->output_count == 0;
    for (size_t i = 0; i < step->output_count; i++)
        step->is_needed |= step->outputs[i]->is_needed && !step->outputs[i]->contents.data;
    for (size_t i = 0; step->is_needed && i < step->input_count; i++) {
        if (!reads_input(step, i) || step->inputs[i]->is_needed)
            continue;
        step->inputs[i]->is_needed = true;
        step->inputs[i]->last_reader = step;
    }
}

nnprobe_status plan_trace_needs(plan *made, nnprobe_error *err)
{
    for (size_t i = 0; i < made->slots.count; i++) {
        made->slots.items[i]->is_needed = false;
        made->slots.items[i]->last_reader = NULL;
    }
    for (size_t i = 0; i < made->output_count; i++)
        if (made->outputs[i])
            made->outputs[i]->is_needed = true;
    for (size_t i = 0; i < made->writes.count; i++)
        made->writes.items[i].contents->is_needed = true;
    for (size_t i = made->steps.count; i-- > 0;)
        trace_step(made->steps.items[i]);
    made->reads.count = 0;
    for (size_t i = 0; i < made->slots.count; i++) {
        const plan_slot *s = made->slots.items[i];
        if (s->is_needed && s->origin == FROM_VALUE && !s->contents.data)
            TRY_ALLOC(LIST_PUSH(&made->arena, &made->reads, s->id), err);
    }
    return NNPROBE_OK;
}

static bool value_fits(const plan_slot *s, const operand *known)
{
    if (known->dtype != s->public.dtype || known->is_constant != s->public.is_constant ||
        !shape_equal(known->shape, &s->public.shape))
        return false;
    if (s->guards_history && known->is_overwritten != s->was_overwritten)
        return false;
    return !s->guards_contents || tensor_equal(known->contents, &s->contents);
}

static const attribute *stored_attribute(const node *n, const char *name)
{
    for (size_t i = 0; n && i < n->attributes.count; i++)
        if (strcmp(n->attributes.items[i].name, name) == 0)
            return &n->attributes.items[i];
    return NULL;
}

const attribute *attribute_resolve(const attribute *a, const call_frame *frame)
{
    if (!a || !a->is_reference)
        return a;
    while (frame && !frame->node->function)
        frame = frame->outer;
    if (!frame)
        return NULL;
    const attribute *given =
        attribute_resolve(stored_attribute(frame->node, a->strings[0]), frame->outer);
    return given ? given : stored_attribute(frame->node->function->declaration, a->strings[0]);
}

bool plan_fits(const plan *made, const value_source *source)
{
    for (size_t i = 0; made->bindings && i < made->node->attributes.count; i++)
        if (made->bindings[i] != attribute_resolve(&made->node->attributes.items[i], source->frame))
            return false;
    for (size_t i = 0; i < made->slots.count; i++) {
        const plan_slot *s = made->slots.items[i];
        if (s->origin != FROM_VALUE)
            continue;
        operand known = source->describe(source->context, s->id);
        if (!value_fits(s, &known))
            return false;
    }
    return true;
}

typedef struct execution {
    const value_source *source;
    tensor *held;     /* By slot. */
    tensor *operands; /* Of the step at hand. */
} execution;

static nnprobe_status hold(const execution *e, const plan_slot *s, nnprobe_error *err)
{
    tensor *held = &e->held[s->number];
    /* A subgraph's result stays empty if nodes that lead to it were left out. */
    if (held->data || (s->origin == FROM_STEP && !s->contents.data))
        return NNPROBE_OK;
    if (s->contents.data) {
        *held = tensor_share(&s->contents);
        return NNPROBE_OK;
    }
    if (s->origin == FROM_STORED)
        return value_load(s->stored, held, err);
    return e->source->fetch(e->source->context, s->id, held, err);
}

static void look_for_hazards(const execution *e, const plan_slot *s)
{
    const value_source *source = e->source;
    int64_t number;
    if (source->note_hazard && watch_finds(s->watch, &e->held[s->number], &number))
        source->note_hazard(source->context, source->frame->node, s->watch, number);
}

static nnprobe_status run_one_step(const execution *e, const plan_step *step, nnprobe_error *err)
{
    memset(e->operands, 0, (step->input_count + step->output_count) * sizeof(tensor));
    for (size_t i = 0; i < step->input_count; i++) {
        const plan_slot *input = step->inputs[i];
        if (reads_input(step, i))
            TRY(hold(e, input, err));
        if (reads_input(step, i) && input->watch && input->last_reader == step)
            look_for_hazards(e, input);
        e->operands[i] = reads_input(step, i) ? e->held[input->number] : slot_tensor(input);
    }
    op_call call = step_call(step, e->operands, e->source);
    TRY(step->op->runs_subgraphs ? step->op->run(&call, err) : op_apply(step->op, &call, err));
    for (size_t i = 0; i < step->output_count; i++)
        e->held[step->outputs[i]->number] = call.outputs[i];
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i] && step->inputs[i]->last_reader == step)
            tensor_release(&e->held[step->inputs[i]->number]);
    return NNPROBE_OK;
}

static nnprobe_status run_steps(const plan *made, const execution *e, nnprobe_error *err)
{
    for (size_t i = 0; i < made->steps.count; i++)
        if (made->steps.items[i]->is_needed)
            TRY(run_one_step(e, made->steps.items[i], err));
    for (size_t i = 0; i < made->output_count; i++)
        if (made->outputs[i])
            TRY(hold(e, made->outputs[i], err));
    for (size_t i = 0; e->source->store && i < made->writes.count; i++) {
        const plan_write *write = &made->writes.items[i];
        TRY(hold(e, write->contents, err));
        e->source->store(e->source->context, write->state,
                         tensor_share(&e->held[write->contents->number]));
    }
    return NNPROBE_OK;
}

nnprobe_status plan_run(const plan *made, const value_source *source, tensor *outputs,
                        nnprobe_error *err)
{
    /* For a small node, calloc would take a good part of its time. */
    tensor few[12];
    size_t count = made->slots.count + made->widest_step;
    tensor *room =
        count <= COUNT_OF(few) ? memset(few, 0, count * sizeof *few) : calloc(count, sizeof *room);
    TRY_ALLOC(room, err);
    size_t refusals = budget_refusals();
    nnprobe_status status =
        run_steps(made, &(execution){source, room, room + made->slots.count}, err);
    for (size_t i = 0; i < made->output_count; i++) {
        const plan_slot *s = status == NNPROBE_OK ? made->outputs[i] : NULL;
        outputs[i] = s ? tensor_share(&room[s->number]) : (tensor){0};
    }
    if (budget_refusals() > refusals)
        budget_blame("node %s", node_label(made->node).text);
    tensors_release(room, made->slots.count);
    if (room != few)
        free(room);
    return status;
}
