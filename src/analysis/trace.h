/* Saves every tensor that a run is fed or computes. A zeroed trace does nothing. */
#ifndef ANALYSIS_TRACE_H
#define ANALYSIS_TRACE_H

#include "analysis/recording.h"
#include "exec/run.h"

typedef struct trace {
    recording recording; /* The caller fills it but for the writer, and destroys the writer. */
    const facts *facts;
    bool dequantizes;
    size_t sample;
    int32_t *arrays; /* By value_id: its number in the recording plus 1, or 0. */
} trace;

/* Hooks the trace into the run. */
nnprobe_status trace_start(trace *t, const char *path, run *r, nnprobe_error *err);
/* Before each sample is run, once the inputs are set. */
nnprobe_status trace_begin_sample(trace *t, run *r, size_t sample, nnprobe_error *err);
/* Writes the file, and gives the number of tensors in it. */
nnprobe_status trace_finish(trace *t, size_t *saved, nnprobe_error *err);

#endif
