/* The modules RNN, GRU and LSTM, each with all its layers and directions in one operator. */
#include "dialects/recurrent.h"
#include "dialects/aten/rules.h"
#include "dialects/indexing.h"

/* Beside the values of cell_kind. */
enum { RELU_RNN };

/* `parameters` are the weights for the input and for the state, then their biases, if any. */
static recurrent_cell read_cell(planner *p, const slot *const *parameters, bool has_biases)
{
    recurrent_cell c = {.kind = p->variant == RELU_RNN ? CELL_RNN : p->variant,
                        .order = GATES_PYTORCH,
                        .size = parameters[1]->shape.dims[1],
                        .weights = parameters[0],
                        .recurrence = parameters[1],
                        .bias = has_biases ? parameters[2] : NULL,
                        .recurrent_bias = has_biases ? parameters[3] : NULL,
                        .functions = {CELL_SIGMOID, CELL_TANH, CELL_TANH},
                        .clip = INFINITY,
                        .resets_product = true};
    if (c.kind == CELL_RNN)
        c.functions[0] = p->variant == RELU_RNN ? CELL_RELU : CELL_TANH;
    return c;
}

static const slot *swap_layout(planner *p, const slot *x)
{
    return arg_int(p, "batch_first", 0) ? plan_transpose(p, x, PERMUTATION(1, 0, 2)) : x;
}

static void plan_recurrent(planner *p)
{
    slot_list parameters = arg_tensors(p, "params"), states = arg_tensors(p, "hx");
    bool has_biases = arg_int(p, "has_biases", 1);
    size_t each = has_biases ? 4 : 2, count = parameters.count / each;
    size_t directions = arg_int(p, "bidirectional", 0) ? 2 : 1;
    for (size_t i = 0; i < parameters.count; i++)
        plan_require(p, parameters.items[i], "parameter %zu is missing", i);
    plan_require(p, states.count > 0, "the first state is missing");
    plan_supports(p,
                  count > 0 && parameters.count % (each * directions) == 0 &&
                      (int64_t)(count / directions) == arg_int(p, "num_layers", 1),
                  "proj_size is not supported");
    plan_supports(p, !arg_int(p, "train", 0) || arg_real(p, "dropout", 0) == 0,
                  "it drops elements at random; call eval() before exporting");
    const slot **hidden = PLAN_NEW(p, const slot *, count),
               **memory = PLAN_NEW(p, const slot *, count);
    if (!hidden || !memory)
        return;
    const slot *x = swap_layout(p, plan_input(p, 0)), *outputs[2];
    for (size_t i = 0; i < count; i++) {
        recurrent_cell c = read_cell(p, parameters.items + i * each, has_biases);
        c.hidden = plan_item(p, states.items[0], (int64_t)i);
        c.memory = plan_item(p, states.items[states.count - 1], (int64_t)i);
        outputs[i % directions] = plan_recurrence(p, &c, x, i % directions == 1);
        hidden[i] = c.hidden;
        memory[i] = c.memory;
        if (i % directions == directions - 1)
            x = plan_concat(p, outputs, directions, 2);
    }
    aten_output(p, 0, swap_layout(p, x));
    aten_output(p, 1, plan_stack(p, hidden, count, 0));
    aten_output(p, 2, plan_stack(p, memory, count, 0));
}

static const rule RULES[] = {
    {"aten.gru.input", plan_recurrent, 1, .variant = CELL_GRU},
    {"aten.lstm.input", plan_recurrent, 1, .variant = CELL_LSTM},
    {"aten.rnn_relu.input", plan_recurrent, 1, .variant = RELU_RNN},
    {"aten.rnn_tanh.input", plan_recurrent, 1, .variant = CELL_RNN},
};

const rule_family aten_recurrent = {RULES, COUNT_OF(RULES)};
