/* From the type that the user's numbers have to the type that an input wants. */
#ifndef INPUTS_CONVERT_H
#define INPUTS_CONVERT_H

#include "inputs/notes.h"

/* How many real values lay outside the range that the model quantizes. */
typedef struct clip_count {
    uint64_t outside, total;
} clip_count;

/* Takes real values, whatever their type. Refuses to change a number to fit a plain integer. */
nnprobe_status convert_real(const tensor *given, const input_slot *slot, notebook *notes,
                            clip_count *clips, tensor *out, nnprobe_error *err);
/* Like convert_real, but an array of the quantization's own type is already quantized. */
nnprobe_status convert_array(const tensor *given, const input_slot *slot, notebook *notes,
                             clip_count *clips, tensor *out, nnprobe_error *err);
void note_clipping(const input_slot *slot, const clip_count *clips, notebook *notes);

#endif
