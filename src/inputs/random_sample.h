#ifndef INPUTS_RANDOM_SAMPLE_H
#define INPUTS_RANDOM_SAMPLE_H

#include "inputs/notes.h"

/* Closes the slot's open dimensions, and notes what its random values will be. */
nnprobe_status random_sample_prepare(input_slot *slot, notebook *notes, nnprobe_error *err);
nnprobe_status random_sample(const input_slot *slot, uint64_t *state, tensor *out,
                             nnprobe_error *err);

#endif
