#ifndef ANALYSIS_COMPARE_MEASURE_LOOKOUTS_H
#define ANALYSIS_COMPARE_MEASURE_LOOKOUTS_H

#include "analysis/compare/outputs/binding.h"
#include "analysis/compare/pair.h"

/* A tensor by which mixes are judged: an output, or the last floats before a choice among them,
 * since a choice such as an argmax changes by chance. */
typedef struct lookout {
    const pair *pair;
    bool is_output, is_selected, ranks_by_kl;
} lookout;

typedef struct lookout_list {
    lookout *items;
    size_t count, capacity;
} lookout_list;

nnprobe_status lookouts_find(const pairing *p, const binding *b, arena *a, lookout_list *out,
                             nnprobe_error *err);

#endif
