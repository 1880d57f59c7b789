/* One pair within a whole run that differs from the candidate's. */
#ifndef ANALYSIS_COMPARE_MEASURE_MIX_STEP_H
#define ANALYSIS_COMPARE_MEASURE_MIX_STEP_H

#include "analysis/compare/measure/rig.h"

/* How one mix computes one pair. A zeroed one leaves it to the candidate. A segment that reads what
 * the candidate's type does not hold is computed by the reference's nodes too. */
typedef struct mix_step {
    const edit_list *edits;   /* For the candidate's nodes; or NULL. */
    const quantization *grid; /* What the result is rounded to instead; or NULL. */
    bool runs_theirs;
    bool is_unrounded; /* The result stays float32. */
    bool
        rounds_sources; /* Unrounded ones are stored as the candidate would, for this pair alone. */
} mix_step;

bool mix_steps_equal(const mix_step *a, const mix_step *b);
/* `given`, by pair, lends what the mix has made of the sources; the call may change it. Leaves *out
 * empty where the mix cannot go on, as when a changed size no longer fits. */
nnprobe_status mix_step_run(const mix_step *step, const pair *x, tensor *given, stage *untouched,
                            rig *on, tensor *out, nnprobe_error *err);

#endif
