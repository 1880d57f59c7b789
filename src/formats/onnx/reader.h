/* What the parts of the ONNX reader share. */
#ifndef FORMATS_ONNX_READER_H
#define FORMATS_ONNX_READER_H

#include "formats/onnx/schema.generated.h"
#include "graph/builder.h"
#include "graph/salvage.h"
#include "wire/protobuf.h"

enum { RECENT_OPERATORS = 251 };

typedef struct onnx_reader {
    model *m;
    nnprobe_error *err;
    arena scratch;  /* Freed when the model has been read. */
    name_map words; /* Operator and attribute names, which repeat, to places in `spellings`. */
    LIST_OF(const char *) spellings;
    const node *recent[RECENT_OPERATORS]; /* By a hash of the operator, to reuse a schema. */
    name_map functions; /* By "domain:name:overload", to the number of the body's graph. */
} onnx_reader;

/* The names that one graph defines. */
typedef struct onnx_scope {
    graph *g;
    name_map names;
    const name_map *opsets; /* From a domain to the version that is imported. */
    struct onnx_scope *outer;
    int depth;
    node *holder;      /* The node whose attributes are being read. */
    name_map captured; /* The names in holder->captures. */
} onnx_scope;

/* graph.c */
nnprobe_status onnx_read_graph(onnx_reader *r, onnx_scope *scope, bytes message);
nnprobe_status onnx_read_function(onnx_reader *r, onnx_scope *scope, const pb_index *fields);
/* The value of this name in the scope's own graph, which is added if it is new. */
nnprobe_status onnx_define(onnx_reader *r, onnx_scope *scope, bytes name, value_id *out);
/* Also looks in the graphs around it. An empty name gives NO_VALUE. */
nnprobe_status onnx_resolve(onnx_reader *r, onnx_scope *scope, bytes name, value_id *out);

/* node.c */
nnprobe_status onnx_read_nodes(onnx_reader *r, onnx_scope *scope, const pb_index *fields,
                               uint32_t number);
/* The standard domain has two spellings; this gives the empty one. */
bytes onnx_domain(bytes name);
/* The key of reader.functions, or NULL when out of memory. */
const char *onnx_function_key(onnx_reader *r, bytes domain, bytes name, bytes overload);

/* attribute.c */
nnprobe_status onnx_read_attribute(onnx_reader *r, onnx_scope *scope, node *n, bytes message);

/* value.c */
nnprobe_status onnx_read_constant(onnx_reader *r, const pb_index *fields, value *v);
nnprobe_status onnx_read_sparse_constant(onnx_reader *r, const pb_index *fields, value *v);
nnprobe_status onnx_read_value_info(onnx_reader *r, const pb_index *fields, value *v);

/* read.c */
/* One string in the model for all equal words. */
nnprobe_status onnx_word(onnx_reader *r, bytes word, const char **out);
nnprobe_status onnx_read_properties(onnx_reader *r, const pb_index *fields, uint32_t number,
                                    property_list *out);

#endif
