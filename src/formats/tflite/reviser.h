/* What the parts of the writer of revisions share. Buffers and subgraphs keep their numbers;
 * tensors and operator codes keep their order, and close up where some are left out. */
#ifndef FORMATS_TFLITE_REVISER_H
#define FORMATS_TFLITE_REVISER_H

#include "formats/tflite/write.h"
#include "formats/tflite/write_tables.h"

enum { LEFT_OUT = -1 };

typedef struct tflite_reviser {
    const revision *revision;
    const model *original, *revised;
    model_draft *draft;
    nnprobe_error *err;
    arena arena;
    tflite_reader source;
    fb_builder builder;
    fb_copier copier;
    const schema_table *model_schema;

    int32_t *tensor_numbers; /* By value: its new index in its subgraph, or LEFT_OUT. */
    size_t *tensor_counts;   /* By graph. */
    value_id *first_values;  /* By graph: where the original's tensors start. */
    size_t graph;            /* Whose tensors the tables that are being copied speak of. */
    bool has_renumbered;     /* Some tensor or operator has another index than before. */
    bool has_other_needs;    /* Some tensor takes other room, or is needed at another time. */

    bool *is_buffer_used; /* For the original's. */
    LIST_OF(bytes) new_buffers;
    /* Tensors that hold new parameters of blocks. They follow the current subgraph's others. */
    fb_ref_list block_parameters;
} tflite_reviser;

/* write_tensors.c */
nnprobe_status tflite_number_tensors(tflite_reviser *w);
/* The list of tensors of the current subgraph, whose stored table is given. */
nnprobe_status tflite_add_tensors(tflite_reviser *w, fb_table subgraph, fb_ref *out);

#endif
