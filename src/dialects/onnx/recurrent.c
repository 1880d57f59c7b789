/* RNN, GRU and LSTM, unrolled over time. The input's share of the gates is one product for all
 * steps. */
#include "dialects/indexing.h"
#include "dialects/onnx/onnx.h"

/* A plan takes a few kilobytes per step. */
enum { MAX_TIME_STEPS = 1 << 15 };
enum { DATA, WEIGHTS, RECURRENCE, BIAS, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };
/* Each kind is its number of gates. */
enum { RNN = 1, GRU = 3, LSTM = 4 };

/* One direction's parameters and state. */
typedef struct cell {
    planner *p;
    dim size;
    const slot *recurrence, *recurrent_bias, *peepholes;
    size_t first_activation;
    const slot *hidden, *memory;
} cell;

static const slot *add(const cell *c, const slot *a, const slot *b)
{
    return plan_add_optional(c->p, a, b);
}

static const slot *multiply(const cell *c, const slot *a, const slot *b)
{
    return plan_binary(c->p, BINARY_MULTIPLY, a, b);
}

static const slot *gates(const cell *c, const slot *all, int axis, int first, int count)
{
    return all ? plan_slice_axis(c->p, all, axis, (axis_range){first * c->size, 1, count * c->size})
               : NULL;
}

static const slot *gate(const cell *c, const slot *all, int index)
{
    return all ? gates(c, all, all->shape.rank - 1, index, 1) : NULL;
}

static const slot *apply_function(const cell *c, size_t index, const slot *x)
{
    planner *p = c->p;
    const attribute *names = attribute_of_kind(p, "activations", ATTRIBUTE_STRINGS);
    const char *name = index == 0 && p->variant != RNN ? "Sigmoid" : "Tanh";
    if (names && plan_require(p, c->first_activation + index < names->count,
                              "there are too few activations"))
        name = names->strings[c->first_activation + index];
    if (strcmp(name, "Relu") == 0)
        return plan_clamp(p, x, 0, INFINITY);
    bool is_tanh = strcmp(name, "Tanh") == 0;
    plan_supports(p, is_tanh || strcmp(name, "Sigmoid") == 0,
                  "the activation \"%s\" is not supported", name);
    return plan_unary(p, is_tanh ? UNARY_TANH : UNARY_SIGMOID, x);
}

static const slot *activate(const cell *c, size_t index, const slot *x)
{
    double bound = attribute_float(c->p, "clip", INFINITY);
    return apply_function(c, index, isinf(bound) ? x : plan_clamp(c->p, x, -bound, bound));
}

static const slot *recur(const cell *c, const slot *hidden)
{
    return add(c, plan_matmul(c->p, hidden, c->recurrence, false, true), c->recurrent_bias);
}

/* The gates are stored as update, reset, hidden. */
static void gru_step(cell *c, const slot *input)
{
    const slot *recurrent = recur(c, c->hidden);
    const slot *both =
        activate(c, 0, add(c, gates(c, input, 1, 0, 2), gates(c, recurrent, 1, 0, 2)));
    const slot *update = gate(c, both, 0), *reset = gate(c, both, 1);
    const slot *past = attribute_int(c->p, "linear_before_reset", 0)
                           ? multiply(c, reset, gate(c, recurrent, 2))
                           : gate(c, recur(c, multiply(c, reset, c->hidden)), 2);
    const slot *fresh = activate(c, 1, add(c, gate(c, input, 2), past));
    c->hidden =
        add(c, fresh, multiply(c, update, plan_binary(c->p, BINARY_SUBTRACT, c->hidden, fresh)));
}

static const slot *lstm_gate(const cell *c, const slot *sums, int index)
{
    const slot *peep = c->peepholes ? multiply(c, gate(c, c->peepholes, index), c->memory) : NULL;
    return activate(c, 0, add(c, gate(c, sums, index), peep));
}

static void lstm_step(cell *c, const slot *input)
{
    enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE };
    const slot *sums = add(c, input, recur(c, c->hidden));
    const slot *admit = lstm_gate(c, sums, INPUT_GATE);
    const slot *keep =
        attribute_int(c->p, "input_forget", 0)
            ? plan_binary(c->p, BINARY_SUBTRACT, plan_scalar(c->p, admit->dtype, 1), admit)
            : lstm_gate(c, sums, FORGET_GATE);
    c->memory = add(c, multiply(c, keep, c->memory),
                    multiply(c, admit, activate(c, 1, gate(c, sums, CELL_GATE))));
    c->hidden = multiply(c, lstm_gate(c, sums, OUTPUT_GATE), apply_function(c, 2, c->memory));
}

static const slot *item(planner *p, const slot *x, int64_t index)
{
    if (!x || !onnx_require_rank(p, x, "an input", 1, MAX_RANK))
        return x;
    if (index > 0 || x->shape.dims[0] != 1)
        x = plan_slice_axis(p, x, 0, (axis_range){index, 1, 1});
    return plan_squeeze(p, x, (bool[MAX_RANK]){true});
}

/* Gives the step's output. A sample that has ended keeps its state, and gives zeros. */
static const slot *take_step(cell *c, const slot *input, int64_t time)
{
    planner *p = c->p;
    cell before = *c;
    if (p->variant == RNN)
        c->hidden = activate(c, 0, add(c, input, recur(c, c->hidden)));
    else
        (p->variant == GRU ? gru_step : lstm_step)(c, input);
    if (!plan_input(p, LENGTHS))
        return c->hidden;
    const slot *is_live = plan_binary_number(
        p, BINARY_GREATER, plan_along_axis(p, plan_input(p, LENGTHS), 0, 2), (double)time);
    c->hidden = plan_select(p, is_live, c->hidden, before.hidden);
    c->memory = plan_select(p, is_live, c->memory, before.memory);
    return plan_select(p, is_live, c->hidden, plan_scalar(p, c->hidden->dtype, 0));
}

/* Swaps the batch with the time or direction axis, if the node has the batch first. */
static const slot *swap_layout(planner *p, const slot *x)
{
    return x && attribute_int(p, "layout", 0) ? plan_transpose(p, x, PERMUTATION(1, 0, 2)) : x;
}

static const slot *first_state(const cell *c, size_t input, const slot *x, int64_t direction)
{
    const slot *given = item(c->p, swap_layout(c->p, plan_input(c->p, input)), direction);
    return plan_broadcast(c->p, given ? given : plan_scalar(c->p, x->dtype, 0),
                          SHAPE(x->shape.dims[1], c->size));
}

static const slot *stack(planner *p, const slot **parts, size_t count, int axis)
{
    for (size_t i = 0; i < count; i++)
        parts[i] = plan_unsqueeze(p, parts[i], axis);
    return plan_concat(p, parts, count, axis);
}

/* Gives [time, batch, hidden], and leaves the last state in the cell. */
static const slot *run_direction(cell *c, const slot *x, int64_t direction, bool backward)
{
    planner *p = c->p;
    const slot *bias = item(p, plan_input(p, BIAS), direction);
    c->recurrence = item(p, plan_input(p, RECURRENCE), direction);
    c->recurrent_bias = gates(c, bias, 0, p->variant, p->variant);
    c->peepholes = item(p, plan_input(p, PEEPHOLES), direction);
    c->first_activation = (size_t)direction * (p->variant == RNN ? 1 : (size_t)p->variant - 1);
    c->hidden = first_state(c, FIRST_HIDDEN, x, direction);
    c->memory = first_state(c, FIRST_CELL, x, direction);
    const slot *inputs = plan_matmul(p, onnx_as_matrix(p, x, 2),
                                     item(p, plan_input(p, WEIGHTS), direction), false, true);
    dim length = x->shape.dims[0], batch = x->shape.dims[1];
    inputs = plan_reshape(p, add(c, inputs, gates(c, bias, 0, 0, p->variant)),
                          SHAPE(length, batch, p->variant * c->size));
    if (plan_is_abstract(p)) {
        const slot *all = plan_placeholder(p, x->dtype, SHAPE(length, batch, c->size));
        recur(c, all); /* For its cost. */
        return all;
    }
    const slot **outputs = PLAN_NEW(p, const slot *, (size_t)length);
    for (int64_t i = 0; outputs && i < length; i++) {
        int64_t time = backward ? length - 1 - i : i;
        outputs[time] = take_step(c, item(p, inputs, time), time);
    }
    return outputs ? stack(p, outputs, (size_t)length, 0) : x;
}

static void recurrent(planner *p)
{
    enum { FORWARD, REVERSE, BOTH };
    int way = ATTRIBUTE_CHOICE(p, "direction", "forward", "reverse", "bidirectional");
    const slot *x = swap_layout(p, plan_input(p, DATA)), *outputs[2], *hidden[2], *memory[2];
    onnx_require_rank(p, x, "the input", 3, 3);
    onnx_require_rank(p, plan_input(p, RECURRENCE), "the recurrence weights", 3, 3);
    cell c = {p, attribute_int(p, "hidden_size", plan_input(p, RECURRENCE)->shape.dims[2])};
    if (!dim_is_known(c.size))
        plan_defer(p);
    plan_require(p, c.size > 0 && c.size <= INT32_MAX, "hidden_size is out of range");
    if (!plan_supports(p, x->shape.dims[0] != 0 && x->shape.dims[0] <= MAX_TIME_STEPS,
                       "only 1 to %d time steps are supported", MAX_TIME_STEPS))
        return;
    size_t directions = way == BOTH ? 2 : 1;
    for (size_t i = 0; i < directions; i++) {
        outputs[i] = run_direction(&c, x, (int64_t)i, way == REVERSE || i == 1);
        hidden[i] = c.hidden;
        memory[i] = c.memory;
    }
    const slot *y = stack(p, outputs, directions, 1);
    plan_output(p, 0,
                attribute_int(p, "layout", 0) ? plan_transpose(p, y, PERMUTATION(2, 0, 1, 3)) : y);
    const slot *last[] = {stack(p, hidden, directions, 0), stack(p, memory, directions, 0)};
    for (size_t i = 0; i < (p->variant == LSTM ? 2 : 1); i++)
        plan_output(p, 1 + i,
                    swap_layout(p, plan_is_abstract(p)
                                       ? plan_placeholder(p, x->dtype, &last[i]->shape)
                                       : last[i]));
}

/* clang-format off */
RULE_TABLE(onnx_recurrent_rules, "",
    {"GRU", recurrent, 3, .variant = GRU},
    {"LSTM", recurrent, 3, .variant = LSTM},
    {"RNN", recurrent, 3, .variant = RNN});
