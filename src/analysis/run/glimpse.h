/* A few figures of a tensor, taken while a run holds it. */
#ifndef ANALYSIS_RUN_GLIMPSE_H
#define ANALYSIS_RUN_GLIMPSE_H

#include "analysis/statistics.h"
#include "exec/run.h"
#include "resolve/facts.h"

/* A run, as those who watch it see it. */
typedef struct viewpoint {
    run *run;
    const facts *facts;
    arena *arena; /* For what they find. */
    bool dequantizes;
    size_t sample;
} viewpoint;

typedef struct glimpse {
    const value *value;
    dtype dtype;
    shape shape;
    statistics statistics;
    bool is_constant;
} glimpse;

typedef struct glimpse_list {
    glimpse *items;
    size_t count;
} glimpse_list;

/* A held or constant value as the user asked to see it. `*q` is set to how that is quantized. */
nnprobe_status view_value(const viewpoint *v, value_id id, tensor *out, const quantization **q,
                          nnprobe_error *err);
/* Passes over the values that are omitted or cannot be had. */
nnprobe_status glimpse_all(const viewpoint *v, const id_list *ids, glimpse_list *out,
                           nnprobe_error *err);

#endif
