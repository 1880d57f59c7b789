/* Tries ways of quantizing a model's float weights, one tensor at a time. */
#ifndef ANALYSIS_QUANT_TRIALS_H
#define ANALYSIS_QUANT_TRIALS_H

#include "analysis/quant/scale_map.h"
#include "analysis/quant/scheme.h"

enum { MOST_SCHEMES = 12 };

typedef struct tried_weights {
    value_id id;
    double energy; /* The sum of the squares. */
    uint64_t size; /* In bytes, in its own type. */
    scheme_outcome outcomes[MOST_SCHEMES];
} tried_weights;

typedef struct weight_trials {
    size_t scheme_count;
    weight_scheme schemes[MOST_SCHEMES];
    LIST_OF(tried_weights) weights;
} weight_trials;

/* Adds the schemes of a list that commas divide. */
nnprobe_status trials_add_schemes(weight_trials *trials, const char *list, nnprobe_error *err);
/* On the weights of the chosen layers, and the tables of the chosen gathers. */
nnprobe_status trials_run_on_nodes(weight_trials *trials, const scale_map *map,
                                   const node_list *chosen, nnprobe_error *err);
/* On those of the chosen constants that have two axes or more. */
nnprobe_status trials_run_on_values(weight_trials *trials, const scale_map *map,
                                    const id_list *chosen, nnprobe_error *err);

#endif
