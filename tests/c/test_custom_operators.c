/* Operators that a host program registers, here in place of a model's own. */
#include "checks.h"

#include <stdio.h>

#include "nnprobe/nnprobe.h"

static const char FLOAT_MODEL[] = "examples/digits/float.onnx";

/* What the stand-in for Relu does. */
typedef struct behaviour {
    const char *dtype;
    size_t extra_rank;
    int64_t first_size;
    nnprobe_status result;
    int calls;
} behaviour;

static nnprobe_status give_shape(const nnprobe_call *call, nnprobe_error *error)
{
    (void)error;
    const behaviour *wanted = call->context;
    assert_null(call->inputs[0]->data);
    *call->outputs[0] = *call->inputs[0];
    call->outputs[0]->dtype = wanted->dtype;
    call->outputs[0]->rank += wanted->extra_rank;
    call->outputs[0]->shape[0] = wanted->first_size;
    return NNPROBE_OK;
}

static nnprobe_status count_call(const nnprobe_call *call, nnprobe_error *error)
{
    behaviour *wanted = call->context;
    wanted->calls++;
    const float *y = call->outputs[0]->data;
    assert_true(y[nnprobe_element_count(call->outputs[0]) - 1] == 0);
    snprintf(error->message, sizeof error->message, "two\nlines");
    return wanted->result;
}

/* The options, and the operator's name, are gone before the model runs. */
static nnprobe_model *open_with(behaviour *wanted)
{
    char name[] = "Relu";
    nnprobe_operator op = {NNPROBE_PLUGIN_ABI, NULL, name, give_shape, count_call, wanted};
    nnprobe_options *options;
    nnprobe_model *m;
    assert_ok(nnprobe_options_create(&options, &err));
    assert_ok(nnprobe_options_add_operator(options, &op, &err));
    name[0] = '?';
    assert_ok(nnprobe_model_open(FLOAT_MODEL, options, &m, &err));
    nnprobe_options_free(options);
    return m;
}

static nnprobe_status run_and_close(nnprobe_model *m, nnprobe_error *error)
{
    nnprobe_report *r;
    nnprobe_status status = nnprobe_run(m, NULL, &r, error);
    nnprobe_report_free(r);
    nnprobe_model_close(m);
    return status;
}

TEST(an_operator_belongs_to_its_model_alone)
{
    behaviour wanted = {"float32", 0, 1};
    nnprobe_model *changed = open_with(&wanted), *plain;
    assert_ok(nnprobe_model_open(FLOAT_MODEL, NULL, &plain, &err));
    assert_ok(run_and_close(plain, &err));
    assert_int_equal(wanted.calls, 0);
    assert_ok(run_and_close(changed, &err));
    assert_true(wanted.calls > 0);
}

TEST(a_faulty_operator_fails_the_run)
{
    struct {
        behaviour wanted;
        const char *cause;
    } cases[] = {
        {{NULL, 0, 1}, "no dtype"},
        {{"float", 0, 1}, "\"float\" is not a dtype"},
        {{"string", 0, 1}, "is not a dtype"},
        {{"float32", 100, 1}, "output 0 of the custom operator"},
        {{"float32", 0, -1}, "negative"},
        {{"float32", 0, INT64_MAX}, "Relu"},
        {{"float32", 0, 1, NNPROBE_ERROR_CANCELLED}, "two?lines"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        nnprobe_error error;
        nnprobe_status status = run_and_close(open_with(&cases[i].wanted), &error);
        assert_true(status != NNPROBE_OK && status != NNPROBE_ERROR_CANCELLED);
        assert_non_null(strstr(error.message, cases[i].cause));
    }
}

TEST(an_incomplete_operator_is_refused)
{
    nnprobe_options *options;
    nnprobe_operator op = {NNPROBE_PLUGIN_ABI, "", "Relu", give_shape};
    assert_ok(nnprobe_options_create(&options, &err));
    nnprobe_error error;
    assert_int_equal(nnprobe_options_add_operator(options, &op, &error), NNPROBE_ERROR_ARGUMENT);
    nnprobe_options_free(options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operator_belongs_to_its_model_alone),
        cmocka_unit_test(a_faulty_operator_fails_the_run),
        cmocka_unit_test(an_incomplete_operator_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
