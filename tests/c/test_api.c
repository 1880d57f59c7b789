/* The public API, used as a host program would. */
#include "checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "nnprobe/nnprobe.h"

static const char FLOAT_MODEL[] = "examples/digits/float.onnx";
static const char FAULTY_MODEL[] = "examples/digits/int8_miscalibrated.onnx";
static const char SAMPLES[] = "examples/digits/samples.npz";

static nnprobe_model *open_model(const char *path)
{
    nnprobe_model *m;
    assert_ok(nnprobe_model_open(path, NULL, &m, &err));
    return m;
}

static nnprobe_options *options_with(const char *name, const char *setting)
{
    nnprobe_options *options;
    assert_ok(nnprobe_options_create(&options, &err));
    assert_ok(nnprobe_options_set(options, name, setting, &err));
    return options;
}

static void expect_and_free(nnprobe_report *r, const char *in_text, const char *in_json)
{
    const char *rendered;
    assert_ok(nnprobe_report_text(r, NULL, &rendered, &err));
    assert_non_null(strstr(rendered, in_text));
    assert_ok(nnprobe_report_json(r, &rendered, &err));
    assert_non_null(strstr(rendered, in_json));
    nnprobe_report_free(r);
}

TEST(reports_outlive_their_model_and_options)
{
    nnprobe_model *m = open_model(FAULTY_MODEL);
    nnprobe_options *options = options_with("values", "true");
    nnprobe_report *info, *nodes, *tensors, *run;
    assert_ok(nnprobe_options_set(options, "select", "op:Conv", &err));
    assert_ok(nnprobe_info(m, NULL, &info, &err));
    assert_ok(nnprobe_nodes(m, NULL, &nodes, &err));
    assert_ok(nnprobe_tensors(m, options, &tensors, &err));
    assert_ok(nnprobe_run(m, NULL, &run, &err));
    nnprobe_options_free(options);
    nnprobe_model_close(m);
    assert_false(nnprobe_report_has_problem(info));
    expect_and_free(info, "Operators", "\"format\": \"onnx\"");
    expect_and_free(nodes, "Conv", "\"values\": ");
    expect_and_free(tensors, "values", "\"values\": [[[[");
    expect_and_free(run, "random", "\"random_inputs\": true");
}

TEST(a_fault_is_a_problem)
{
    nnprobe_model *reference = open_model(FLOAT_MODEL), *faulty = open_model(FAULTY_MODEL);
    const nnprobe_model *candidates[] = {reference, faulty};
    nnprobe_options *options = options_with("input", SAMPLES);
    nnprobe_report *r;
    assert_ok(nnprobe_options_set(options, "samples", "16", &err));
    assert_refused(nnprobe_compare(reference, candidates, 0, options, &r, &err), "no candidate");
    for (size_t count = 1; count <= 2; count++) {
        assert_ok(nnprobe_compare(reference, candidates, count, options, &r, &err));
        assert_int_equal(nnprobe_report_has_problem(r), count == 2);
        nnprobe_report_free(r);
    }
    nnprobe_options_free(options);
    nnprobe_model_close(faulty);
    nnprobe_model_close(reference);
}

static bool stop_at_two(void *context, size_t done, size_t total)
{
    *(size_t *)context = total;
    return done < 2;
}

TEST(a_cancelled_run_saves_nothing)
{
    char folder[] = "/tmp/nnprobe-test-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/trace.npz", folder);
    nnprobe_model *m = open_model(FLOAT_MODEL);
    nnprobe_options *options = options_with("trace", path);
    size_t total = 0;
    nnprobe_report *r;
    assert_ok(nnprobe_options_set(options, "samples", "5", &err));
    nnprobe_options_set_progress(options, stop_at_two, &total);
    assert_refused(nnprobe_run(m, options, &r, &err), "cancelled");
    assert_null(r);
    assert_int_equal(total, 5);
    assert_int_equal(rmdir(folder), 0);
    nnprobe_options_free(options);
    nnprobe_model_close(m);
}

TEST(failures_leave_null_and_a_message)
{
    nnprobe_options *options = options_with("width", "60");
    nnprobe_model *m;
    assert_refused(nnprobe_options_set(options, "colour", "true", &err), "no option \"colour\"");
    assert_refused(nnprobe_options_set(options, "all", "yes", &err), "neither true nor false");
    assert_refused(nnprobe_model_open("absent.onnx", options, &m, &err), "absent.onnx");
    assert_null(m);
    nnprobe_options_free(options);
    expect_and_free(nnprobe_report_of_error(&(nnprobe_error){"why"}), "why",
                    "\"message\": \"why\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_outlive_their_model_and_options),
        cmocka_unit_test(a_fault_is_a_problem),
        cmocka_unit_test(a_cancelled_run_saves_nothing),
        cmocka_unit_test(failures_leave_null_and_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
