#include "analysis/run/step_log.h"

nnprobe_status step_log_add(step_log *log, const viewpoint *v, const node *n, int64_t sample_start,
                            nnprobe_error *err)
{
    if (n->owner != v->facts->model->main && ++log->nested_count > MOST_NESTED_STEPS)
        return NNPROBE_OK;
    logged_step *step = LIST_ADD(v->arena, &log->steps);
    TRY_ALLOC(step, err);
    const node_usage *used = run_usage(v->run);
    *step = (logged_step){n, used->start - sample_start, used->end - used->start};
    return glimpse_all(v, &n->outputs, &step->outputs, err);
}
