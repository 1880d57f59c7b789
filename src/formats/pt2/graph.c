#include "formats/pt2/reader.h"

pt2_union pt2_union_of(json_object *object)
{
    json_entries only = json_entries_of(object);
    if (!json_entries_next(&only) || only.next)
        return (pt2_union){""};
    return (pt2_union){only.key, only.value};
}

const char *pt2_referred_name(json_object *argument)
{
    for (; argument; argument = pt2_union_of(argument).content) {
        if (json_member(argument, "graph"))
            return NULL;
        const char *name = json_text(json_member(argument, "name"), NULL);
        if (name || (name = json_text(json_member(argument, "as_name"), NULL)))
            return name;
    }
    return NULL;
}

nnprobe_status pt2_value(pt2_reader *r, pt2_scope *scope, const char *name, value_id *out)
{
    *out = name_map_find(&scope->names, name, strlen(name));
    if (*out != NO_VALUE)
        return NNPROBE_OK;
    TRY(model_add_value(r->m, scope->g, bytes_of(name), out, r->err));
    value *v = model_edit_value(r->m, *out);
    TRY_ALLOC(name_map_put(&scope->names, &r->scratch, v->name, strlen(name), *out), r->err);
    TRY_AT(pt2_describe(r, scope->source, v), r->err, "tensor \"%s\"", name);
    return NNPROBE_OK;
}

nnprobe_status pt2_add_values(pt2_reader *r, pt2_scope *scope, json_object *argument, id_list *out)
{
    const char *name = pt2_referred_name(argument);
    if (name) {
        value_id id;
        TRY(pt2_value(r, scope, name, &id));
        TRY_ALLOC(LIST_PUSH(&r->m->arena, out, id), r->err);
        return NNPROBE_OK;
    }
    pt2_union list = pt2_union_of(argument);
    json_object *items = list.content ? list.content : argument;
    for (size_t i = 0; i < json_length(items); i++) {
        size_t before = out->count;
        TRY(pt2_add_values(r, scope, json_at(items, i), out));
        /* In a list of indices, the places of the absent ones matter. */
        if (out->count == before && strcmp(list.kind, "as_optional_tensors") == 0)
            TRY_ALLOC(LIST_PUSH(&r->m->arena, out, NO_VALUE), r->err);
    }
    return NNPROBE_OK;
}

static nnprobe_status read_node(pt2_reader *r, pt2_scope *scope, json_object *source, node *n)
{
    static const char PREFIX[] = "torch.ops.";
    const char *target = json_text(json_member(source, "target"), NULL);
    if (!target)
        return error_invalid(r->err, "it has no target");
    if (strncmp(target, PREFIX, strlen(PREFIX)) == 0)
        target += strlen(PREFIX);
    TRY(model_string(r->m, bytes_of(target), &n->op, r->err));
    TRY(pt2_read_arguments(r, scope, json_member(source, "inputs"), n));
    TRY(pt2_add_values(r, scope, json_member(source, "outputs"), &n->outputs));
    node_claim_outputs(r->m, n);
    /* Older files do not store the name, but a node's only result is named after it. */
    TRY(model_string(r->m, bytes_of(json_text(json_member(source, "name"), "")), &n->name, r->err));
    if (!n->name[0] && n->outputs.count == 1 && n->outputs.items[0] != NO_VALUE)
        n->name = model_value(r->m, n->outputs.items[0])->name;
    return pt2_read_metadata(r, json_member(source, "metadata"), n);
}

static nnprobe_status read_interface(pt2_reader *r, pt2_scope *scope, const char *key, id_list *out)
{
    TRY(pt2_add_values(r, scope, json_member(scope->source, key), out));
    id_list_drop_omitted(out);
    return NNPROBE_OK;
}

nnprobe_status pt2_read_graph(pt2_reader *r, json_object *source, pt2_scope *out)
{
    json_object *nodes = json_member(source, "nodes");
    if (!json_object_is_type(nodes, json_type_array))
        return error_invalid(r->err, "the graph has no list of nodes");
    *out = (pt2_scope){.source = source};
    TRY(model_add_graph(r->m, NULL, &out->g, r->err));
    graph *g = out->g;
    TRY(read_interface(r, out, "inputs", &g->inputs));
    TRY(model_add_nodes(r->m, g, json_length(nodes), r->err));
    for (size_t i = 0; i < g->node_count; i++)
        TRY_AT(read_node(r, out, json_at(nodes, i), &g->nodes[i]), r->err, "node %s",
               node_label(&g->nodes[i]).text);
    return read_interface(r, out, "outputs", &g->outputs);
}
