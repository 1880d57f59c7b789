#include "api/handles.h"
#include "report/run_report.h"

nnprobe_status nnprobe_run(const nnprobe_model *m, const nnprobe_options *options,
                           nnprobe_report **out, nnprobe_error *err)
{
    options = options_or_defaults(options);
    run_request request = {&options->samples,    options->output,  options->trace,
                           options->dequantizes, options->threads, &options->progress};
    arena a = {0};
    run_result result;
    nnprobe_status status = run_model(m, &request, &a, &result, err);
    report *r = status == NNPROBE_OK ? report_create() : NULL;
    if (r)
        report_run(r, m, &request, &result);
    arena_free(&a);
    return report_hand_over(r, status, out, err);
}
