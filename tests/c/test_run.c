#include "checks.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "dialects/plan.h"
#include "exec/run.h"
#include "graph/builder.h"
#include "resolve/facts.h"

/* A model whose values are named by single letters. */
typedef struct fixture {
    model *model;
    graph *graph;
    value_id ids[128];
    session *session;
    run *run;
} fixture;

static value_id id_of(fixture *f, char letter)
{
    value_id *id = &f->ids[(int)letter];
    if (*id == NO_VALUE)
        assert_ok(model_add_value(f->model, f->graph, bytes_of((char[]){letter, 0}), id, &err));
    return *id;
}

static void list_values(fixture *f, id_list *list, const char *letters)
{
    for (; *letters; letters++)
        assert_true(LIST_PUSH(&f->model->arena, list, id_of(f, *letters)));
}

static fixture begin(size_t node_count, const char *inputs, const char *outputs)
{
    fixture f = {calloc(1, sizeof(model))};
    assert_non_null(f.model);
    for (size_t i = 0; i < COUNT_OF(f.ids); i++)
        f.ids[i] = NO_VALUE;
    f.model->dialect = DIALECT_ONNX;
    assert_ok(model_add_graph(f.model, NULL, &f.graph, &err));
    assert_ok(model_add_nodes(f.model, f.graph, node_count, &err));
    list_values(&f, &f.graph->inputs, inputs);
    list_values(&f, &f.graph->outputs, outputs);
    return f;
}

static void define(fixture *f, size_t index, const char *op, const char *inputs,
                   const char *outputs)
{
    node *n = &f->graph->nodes[index];
    n->op = op;
    n->version = 21;
    list_values(f, &n->inputs, inputs);
    list_values(f, &n->outputs, outputs);
    node_claim_outputs(f->model, n);
}

static void store(fixture *f, char letter, dtype type, shape s, const void *data)
{
    value *v = model_edit_value(f->model, id_of(f, letter));
    size_t size = shape_count(&s) * dtype_size(type);
    constant c = {.stored = {arena_copy(&f->model->arena, data, size, 1), size}};
    v->dtype = type;
    v->shape = s;
    v->constant = arena_copy(&f->model->arena, &c, 1, sizeof c);
}

static void start(fixture *f)
{
    assert_ok(session_create(f->model, &f->session, &err));
    assert_ok(run_create(f->session, NULL, &f->run, &err));
}

static void end(fixture *f)
{
    run_destroy(f->run);
    session_destroy(f->session);
    model_free(f->model);
}

static void set_elements(run *r, value_id id, dtype type, shape s, const void *data)
{
    tensor t;
    assert_ok(tensor_new(type, &s, &t, &err));
    memcpy(t.data, data, tensor_bytes(&t));
    run_set(r, id, &t);
    tensor_release(&t);
}

#define FLOATS(...) \
    (const float[]) \
    {               \
        __VA_ARGS__ \
    }
#define VECTOR(length) \
    (shape)            \
    {                  \
        1,             \
        {              \
            length     \
        }              \
    }

static void assert_holds(fixture *f, char letter, const float *expected, size_t count)
{
    const tensor *t = run_peek(f->run, id_of(f, letter));
    assert_non_null(t);
    assert_int_equal(tensor_count(t), count);
    assert_memory_equal(t->data, expected, count * sizeof(float));
}

/* y = -(relu(x) + w * w), with the file's nodes out of order. */
static fixture chain(void)
{
    fixture f = begin(4, "x", "y");
    store(&f, 'w', DTYPE_FLOAT32, VECTOR(1), FLOATS(3));
    define(&f, 0, "Neg", "b", "y");
    define(&f, 1, "Relu", "x", "a");
    define(&f, 2, "Mul", "ww", "c");
    define(&f, 3, "Add", "ac", "b");
    start(&f);
    set_elements(f.run, id_of(&f, 'x'), DTYPE_FLOAT32, VECTOR(2), FLOATS(-1, 2));
    return f;
}

TEST(steps_follow_the_data_and_pass_over_constants)
{
    fixture f = chain();
    const size_t order[] = {1, 3, 0};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        assert_int_equal(run_next(f.run)->index, order[i]);
        assert_ok(run_step(f.run, &err));
    }
    assert_null(run_next(f.run));
    assert_holds(&f, 'y', FLOATS(-9, -11), 2);
    assert_true(session_is_constant(f.session, id_of(&f, 'c')));
    assert_false(session_is_constant(f.session, id_of(&f, 'a')));
    end(&f);
}

TEST(a_tensor_is_dropped_after_its_last_reader)
{
    fixture f = chain();
    assert_ok(run_step(f.run, &err));
    assert_ok(run_step(f.run, &err));
    assert_null(run_peek(f.run, id_of(&f, 'x')));
    assert_holds(&f, 'b', FLOATS(9, 11), 2);
    assert_ok(run_step(f.run, &err));
    assert_null(run_peek(f.run, id_of(&f, 'a')));
    run_reset(f.run);
    assert_null(run_peek(f.run, id_of(&f, 'y')));
    assert_refused(run_step(f.run, &err), "node #1 Relu: the tensor \"x\" has no value");
    end(&f);
}

TEST(later_nodes_use_what_was_injected)
{
    fixture f = chain();
    assert_ok(run_to_end(f.run, &err));
    run_reset(f.run);
    set_elements(f.run, id_of(&f, 'x'), DTYPE_FLOAT32, VECTOR(2), FLOATS(0, 0));
    assert_ok(run_step(f.run, &err));
    set_elements(f.run, id_of(&f, 'a'), DTYPE_FLOAT32, VECTOR(3), FLOATS(1, 2, 3));
    set_elements(f.run, id_of(&f, 'c'), DTYPE_FLOAT32, VECTOR(1), FLOATS(10));
    assert_ok(run_to_end(f.run, &err));
    assert_holds(&f, 'y', FLOATS(-11, -12, -13), 3);
    end(&f);
}

TEST(an_injected_float_is_not_rounded_by_an_integer_layer)
{
    fixture f = begin(3, "q", "y");
    store(&f, 's', DTYPE_FLOAT32, (shape){0}, FLOATS(0.5F));
    store(&f, 'z', DTYPE_INT8, (shape){0}, (int8_t[]){0});
    store(&f, 'k', DTYPE_INT8, (shape){2, {2, 1}}, (int8_t[]){2, 4});
    define(&f, 0, "DequantizeLinear", "qsz", "x");
    define(&f, 1, "DequantizeLinear", "ksz", "w");
    define(&f, 2, "MatMul", "xw", "y");
    start(&f);
    const shape row = {2, {1, 2}};
    set_elements(f.run, id_of(&f, 'q'), DTYPE_INT8, row, (int8_t[]){6, -2});
    assert_ok(run_to_end(f.run, &err));
    assert_holds(&f, 'y', FLOATS(1), 1);
    set_elements(f.run, id_of(&f, 'x'), DTYPE_FLOAT32, row, FLOATS(0.125F, 1000));
    assert_ok(run_node(f.run, &f.graph->nodes[2], &err));
    assert_holds(&f, 'y', FLOATS(2000.125F), 1);
    end(&f);
}

static void reshape_twelve(void *context, size_t index, size_t worker)
{
    static const int64_t rows[] = {1, 2, 3, 4, 6, 12};
    fixture *f = context;
    (void)worker;
    run *r;
    int64_t wanted = rows[index * 7 / 3 % COUNT_OF(rows)];
    assert_ok(run_create(f->session, NULL, &r, &err));
    set_elements(r, f->ids['x'], DTYPE_FLOAT32, VECTOR(12), (float[12]){0});
    set_elements(r, f->ids['s'], DTYPE_INT64, VECTOR(2), (int64_t[]){wanted, -1});
    assert_ok(run_to_end(r, &err));
    assert_true(shape_equal(&run_peek(r, f->ids['y'])->shape, &(shape){2, {wanted, 12 / wanted}}));
    run_destroy(r);
}

TEST(threads_share_a_session_while_plans_come_and_go)
{
    fixture f = begin(1, "xs", "y");
    define(&f, 0, "Reshape", "xs", "y");
    start(&f);
    thread_pool *pool;
    assert_ok(thread_pool_create(4, &pool, &err));
    thread_pool_run(pool, 2000, reshape_twelve, &f);
    thread_pool_destroy(pool);
    end(&f);
}

/* Runs y = x * (w - z) on `rows` rows of ones, and gives the plan. */
static plan *multiply_rows(fixture *f, dim rows, int8_t zero)
{
    static const uint8_t ONES[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    plan *made;
    run_reset(f->run);
    set_elements(f->run, id_of(f, 'x'), DTYPE_UINT8, (shape){2, {rows, 2}}, ONES);
    set_elements(f->run, id_of(f, 'n'), DTYPE_UINT8, (shape){0}, &(uint8_t){0});
    if (zero != 0)
        assert_ok(run_replace(f->run, id_of(f, 'z'), &(tensor){DTYPE_INT8, {0}, &zero}, &err));
    assert_ok(run_plan(f->run, &f->graph->nodes[0], &made, &err));
    assert_ok(run_to_end(f->run, &err));
    for (dim i = 0; i < 2 * rows; i++)
        assert_int_equal(tensor_integer_at(run_peek(f->run, id_of(f, 'y')), (size_t)i),
                         (i % 2 ? 20 + 40 : 10 + 30) - 2 * zero);
    return made;
}

TEST(plans_for_other_lengths_share_their_packed_weights)
{
    fixture f = begin(1, "xn", "y");
    store(&f, 'w', DTYPE_INT8, (shape){2, {2, 2}}, (int8_t[]){10, 20, 30, 40});
    store(&f, 'z', DTYPE_INT8, (shape){0}, &(int8_t){0});
    define(&f, 0, "MatMulInteger", "xwnz", "y");
    start(&f);
    plan *first = multiply_rows(&f, 3, 0), *longer = multiply_rows(&f, 5, 0);
    assert_true(first != longer && plan_kept_bytes(longer, first) < plan_kept_bytes(longer, NULL));
    plan *shifted = multiply_rows(&f, 5, 3);
    assert_int_equal(plan_kept_bytes(shifted, longer), plan_kept_bytes(shifted, NULL));
    plan_release(first);
    plan_release(longer);
    plan_release(shifted);
    end(&f);
}

TEST(a_long_chain_of_large_constants_folds)
{
    enum { LENGTH = 50001, ELEMENTS = 100 };
    fixture f = begin(LENGTH, "", "");
    store(&f, 'w', DTYPE_FLOAT32, VECTOR(ELEMENTS), (float[ELEMENTS]){5});
    for (size_t i = 0; i < LENGTH; i++) {
        f.ids['v'] = f.ids['w'];
        f.ids['w'] = NO_VALUE;
        define(&f, i, "Neg", "v", "w");
    }
    start(&f);
    tensor folded;
    assert_null(run_next(f.run));
    assert_ok(session_constant(f.session, id_of(&f, 'w'), &folded, &err));
    assert_true(*(float *)folded.data == -5);
    tensor_release(&folded);
    end(&f);
}

TEST(quantization_reaches_integers_through_views)
{
    fixture f = begin(3, "x", "y");
    store(&f, 's', DTYPE_FLOAT32, VECTOR(3), FLOATS(1, 2, 4));
    define(&f, 0, "QuantizeLinear", "xs", "q");
    define(&f, 1, "Transpose", "q", "t");
    define(&f, 2, "Identity", "t", "y");
    model_edit_value(f.model, id_of(&f, 'x'))->dtype = DTYPE_FLOAT32;
    start(&f);
    facts known;
    assert_ok(facts_infer(f.session, &(shape){2, {5, 3}}, &known, &err));
    const quantization *q = known.values[id_of(&f, 'y')].quantization;
    assert_true(q && q->axis == 0 && q->storage == DTYPE_UINT8 && q->scales[2] == 4);
    assert_null(known.values[id_of(&f, 'x')].quantization);
    facts_free(&known);
    end(&f);
}

TEST(observing_gives_shapes_that_depend_on_data)
{
    fixture f = begin(2, "x", "y");
    define(&f, 0, "NonZero", "x", "n");
    define(&f, 1, "Transpose", "n", "y");
    start(&f);
    facts known;
    tensor x = {DTYPE_FLOAT32, VECTOR(4), (float[]){1, 0, 2, 3}};
    assert_ok(facts_observe(f.session, &x, NULL, &known, &err));
    assert_true(shape_equal(&known.values[id_of(&f, 'y')].shape, &(shape){2, {3, 1}}));
    facts_free(&known);
    end(&f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_follow_the_data_and_pass_over_constants),
        cmocka_unit_test(a_tensor_is_dropped_after_its_last_reader),
        cmocka_unit_test(later_nodes_use_what_was_injected),
        cmocka_unit_test(an_injected_float_is_not_rounded_by_an_integer_layer),
        cmocka_unit_test(threads_share_a_session_while_plans_come_and_go),
        cmocka_unit_test(plans_for_other_lengths_share_their_packed_weights),
        cmocka_unit_test(a_long_chain_of_large_constants_folds),
        cmocka_unit_test(quantization_reaches_integers_through_views),
        cmocka_unit_test(observing_gives_shapes_that_depend_on_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
