/* Values of a model on their way to a file. A zeroed recording takes everything and saves nothing.
 */
#ifndef ANALYSIS_RECORDING_H
#define ANALYSIS_RECORDING_H

#include "formats/arrays/array_writer.h"
#include "inputs/notes.h"

typedef struct recording {
    array_writer *writer;
    const model *model;
    const samples *samples; /* Whose files must survive; may be NULL. */
    notebook *notes;
    size_t count;
    const string_list *other_inputs; /* More files that must survive; may be NULL. */
} recording;

/* Fails if the file is one that is being read. */
nnprobe_status recording_check_target(const recording *rec, const char *path, nnprobe_error *err);
/* Declares the next array. Fails if its file is one that is being read. */
nnprobe_status recording_declare(recording *rec, const char *name, size_t sample_count,
                                 nnprobe_error *err);
/* Dequantizes by `q` unless that is NULL, and widens a type that the format lacks. */
nnprobe_status recording_put(recording *rec, size_t array, size_t sample, const tensor *t,
                             const quantization *q, nnprobe_error *err);

#endif
