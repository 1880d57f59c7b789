/* What the files of the TOSA reader share. */
#ifndef FORMATS_TOSA_PARTS_H
#define FORMATS_TOSA_PARTS_H

#include "formats/tosa/schema_0_80.generated.h"
#include "formats/tosa/schema_1.generated.h"
#include "formats/tosa/tosa.h"
#include "graph/builder.h"
#include "wire/flatbuffers.h"

/* A block sees the tensors of the block whose control flow names it. */
typedef struct tosa_scope {
    graph *graph;
    name_map names;
    struct tosa_scope *outer;
    node *caller;
    int depth;
} tosa_scope;

/* 1.x keeps the slots of 0.80's graph, block, operator and tensor, but renumbers every enum. */
typedef struct tosa_reader {
    model *model;
    fb_reader fb;
    fb_table root;
    const schema_table *schema;
    const schema_table *operator_schema, *tensor_schema;
    tosa_scope *scope;
    /* The scopes of the blocks that control flow has named, ready for when they are read. */
    LIST_OF(tosa_scope) called;
    name_map called_numbers;
} tosa_reader;

/* Chooses the schema from the file's version, and sets the model's format_version. */
nnprobe_status tosa_open(model *m, bytes file, tosa_reader *r, nnprobe_error *err);
nnprobe_status tosa_read_graphs(model *m, bytes file, nnprobe_error *err);
nnprobe_status tosa_read_tensor(tosa_reader *r, fb_table stored, value *v);
nnprobe_status tosa_read_shape(tosa_reader *r, fb_table stored, value *v);
/* Attributes such as CLAMP's limits are stored as the bytes of a number. This decodes them. */
nnprobe_status tosa_decode_limits(tosa_reader *r, node *n);

#endif
