/* What readers use to fill a model. */
#ifndef GRAPH_BUILDER_H
#define GRAPH_BUILDER_H

#include "graph/model.h"

/* Maps a file for as long as the model lives. Asking for a path again gives the same bytes. */
nnprobe_status model_map_file(model *m, const char *path, bytes *out, nnprobe_error *err);
nnprobe_status model_string(model *m, bytes characters, const char **out, nnprobe_error *err);
nnprobe_status model_add_property(model *m, property_list *list, bytes key, bytes content,
                                  nnprobe_error *err);
/* The first graph added is the main one. */
nnprobe_status model_add_graph(model *m, const graph *parent, graph **out, nnprobe_error *err);
nnprobe_status model_add_nodes(model *m, graph *g, size_t count, nnprobe_error *err);
/* Its type and shape start unknown. */
nnprobe_status model_add_value(model *m, const graph *owner, bytes name, value_id *out,
                               nnprobe_error *err);
nnprobe_status model_symbol(model *m, bytes name, dim *out, nnprobe_error *err);
/* Adds an attribute with room for `count` items of its kind, which the caller fills. */
nnprobe_status node_add_attribute(model *m, node *n, const char *name, attribute_kind kind,
                                  size_t count, attribute **out, nnprobe_error *err);
/* Sets the producer of each value that the node makes. The first claim stands. */
void node_claim_outputs(model *m, const node *n);

static inline value *model_edit_value(model *m, value_id id)
{
    return m->values.items[id];
}

static inline bytes bytes_of(const char *string)
{
    return (bytes){(const uint8_t *)string, strlen(string), 0};
}

#endif
