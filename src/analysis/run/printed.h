/* The tensors that the user chose to see. A zeroed list has none. */
#ifndef ANALYSIS_RUN_PRINTED_H
#define ANALYSIS_RUN_PRINTED_H

#include "analysis/run/glimpse.h"
#include "inputs/samples.h"

typedef struct printed_tensor {
    const value *value;
    tensor first; /* As it was first made; without data if it never was. */
    size_t first_sample;
    const quantization *quantization; /* Of the values here; NULL if they are real. */
    statistics statistics;            /* Over every time that it was made. */
} printed_tensor;

typedef struct printed_list {
    printed_tensor *items;
    size_t count;
    printed_tensor **by_value;
} printed_list;

/* Takes the constants among them at once. */
nnprobe_status printed_choose(printed_list *list, const viewpoint *v, const string_list *selectors,
                              nnprobe_error *err);
/* Takes those of these held values that were chosen. */
nnprobe_status printed_take(printed_list *list, const viewpoint *v, const id_list *ids,
                            nnprobe_error *err);
void printed_release(printed_list *list);

#endif
