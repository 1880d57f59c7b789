/* Many mixes that each differ a little from one of the first, measured on all threads. */
#ifndef ANALYSIS_SENSITIVITY_MIX_SERIES_H
#define ANALYSIS_SENSITIVITY_MIX_SERIES_H

#include "analysis/compare/study.h"

typedef struct mix_series {
    size_t count, base_count; /* The bases are those first ones. */
    /* Fills in the zeroed steps of one mix. */
    nnprobe_status (*plan)(void *context, size_t mix, mix_step *steps, nnprobe_error *err);
    void *context;
    const sample_list *samples; /* NULL for all of the study's. */
    /* If not NULL, it gets the mean KL of each mix, or NaN where no output ranks by that. */
    double *kl;
} mix_series;

/* Gives the SQNR of each mix. Fails as unsupported if no output is paired. */
nnprobe_status mix_series_measure(const study *s, const mix_series *series, double *sqnr_db,
                                  nnprobe_error *err);

#endif
