/* Graphs and function bodies: their names, and what they take from the graphs around them. */
#include "formats/onnx/reader.h"

nnprobe_status onnx_define(onnx_reader *r, onnx_scope *scope, bytes name, value_id *out)
{
    *out = name_map_find(&scope->names, name.data, name.size);
    if (*out != NO_VALUE)
        return NNPROBE_OK;
    TRY(model_add_value(r->m, scope->g, name, out, r->err));
    TRY_ALLOC(
        name_map_put(&scope->names, &r->scratch, model_value(r->m, *out)->name, name.size, *out),
        r->err);
    return NNPROBE_OK;
}

static nnprobe_status capture(onnx_reader *r, onnx_scope *scope, bytes name, value_id id)
{
    if (name_map_find(&scope->captured, name.data, name.size) != NO_VALUE)
        return NNPROBE_OK;
    TRY_ALLOC(name_map_put(&scope->captured, &r->scratch, name.data, name.size, id) &&
                  LIST_PUSH(&r->m->arena, &scope->holder->captures, id),
              r->err);
    return NNPROBE_OK;
}

nnprobe_status onnx_resolve(onnx_reader *r, onnx_scope *scope, bytes name, value_id *out)
{
    *out = NO_VALUE;
    if (name.size == 0)
        return NNPROBE_OK;
    onnx_scope *owner = scope;
    while ((*out = name_map_find(&owner->names, name.data, name.size)) == NO_VALUE && owner->outer)
        owner = owner->outer;
    /* The model is invalid, but can still be shown. Running it reports the missing value. */
    if (*out == NO_VALUE)
        return onnx_define(r, scope, name, out);
    for (; scope != owner; scope = scope->outer)
        TRY(capture(r, scope->outer, name, *out));
    return NNPROBE_OK;
}

/* The system maps many pages around each one that is touched. Stepping from one weight's header to
 * the next would bring in much of a large file, so the pages behind are given back on the way. */
static void evict_behind(const onnx_reader *r, bytes *from, bytes rest)
{
    enum { STRIDE = 4 << 20 };
    size_t passed = from->size - rest.size;
    if (passed < STRIDE)
        return;
    mapped_file_evict(&r->m->files.items[0], (bytes){from->data, passed, from->origin});
    *from = rest;
}

static nnprobe_status index_graph(onnx_reader *r, bytes message, pb_index *out)
{
    *out = (pb_index){0};
    for (bytes from = message; message.size > 0; evict_behind(r, &from, message))
        TRY_AT(pb_index_next(&message, out, r->err), r->err, "graph");
    return NNPROBE_OK;
}

static nnprobe_status read_initializer(onnx_reader *r, onnx_scope *scope, bytes message,
                                       bool is_sparse)
{
    pb_index fields;
    pb_field name;
    value_id id;
    TRY_AT(pb_index_message(message, &fields, r->err), r->err, "initializer");
    TRY(pb_find(is_sparse ? fields.at[ONNX_SPARSE_TENSOR_VALUES].payload
                          : fields.at[ONNX_TENSOR_NAME].span,
                ONNX_TENSOR_NAME, &name, r->err));
    TRY(onnx_define(r, scope, name.payload, &id));
    value *v = model_edit_value(r->m, id);
    if (v->constant)
        TRY(model_format_property(r->m, &v->metadata, "redefined", r->err, "true"));
    TRY_AT(is_sparse ? onnx_read_sparse_constant(r, &fields, v) : onnx_read_constant(r, &fields, v),
           r->err, "initializer \"%s\"", v->name);
    return NNPROBE_OK;
}

static void expect_next_name(const onnx_scope *scope, pb_items items)
{
    nnprobe_error ignored;
    pb_field name;
    if (pb_items_next(&items) &&
        pb_find(items.payload, ONNX_TENSOR_NAME, &name, &ignored) == NNPROBE_OK)
        name_map_prefetch(&scope->names, name.payload.data, name.payload.size);
}

static nnprobe_status read_initializers(onnx_reader *r, onnx_scope *scope, pb_items items)
{
    for (bytes from = items.rest; pb_items_next(&items); evict_behind(r, &from, items.rest)) {
        expect_next_name(scope, items);
        TRY_PART(r->m,
                 read_initializer(r, scope, items.payload,
                                  items.number == ONNX_GRAPH_SPARSE_INITIALIZER),
                 r->err);
    }
    return NNPROBE_OK;
}

typedef enum declaration_role { AS_INPUT, AS_OUTPUT, AS_HINT } declaration_role;

static nnprobe_status read_declaration(onnx_reader *r, onnx_scope *scope, bytes message,
                                       declaration_role role)
{
    pb_index fields;
    TRY_AT(pb_index_message(message, &fields, r->err), r->err, "tensor declaration");
    bytes name = fields.at[ONNX_VALUE_INFO_NAME].payload;
    value_id id = name_map_find(&scope->names, name.data, name.size);
    if (role == AS_OUTPUT && name.size > 0)
        TRY(onnx_resolve(r, scope, name, &id));
    else if (role != AS_HINT)
        TRY(onnx_define(r, scope, name, &id));
    if (id == NO_VALUE)
        return NNPROBE_OK;
    value *v = model_edit_value(r->m, id);
    if (role == AS_OUTPUT)
        TRY_ALLOC(LIST_PUSH(&r->m->arena, &scope->g->outputs, id), r->err);
    if (role == AS_INPUT && !v->constant)
        TRY_ALLOC(LIST_PUSH(&r->m->arena, &scope->g->inputs, id), r->err);
    if (v->owner == scope->g && !v->constant && (role == AS_INPUT || v->producer))
        TRY_AT(onnx_read_value_info(r, &fields, v), r->err, "tensor \"%s\"", v->name);
    return NNPROBE_OK;
}

static nnprobe_status read_declarations(onnx_reader *r, onnx_scope *scope, pb_items items,
                                        declaration_role role)
{
    while (pb_items_next(&items))
        TRY_PART(r->m, read_declaration(r, scope, items.payload, role), r->err);
    return NNPROBE_OK;
}

nnprobe_status onnx_read_graph(onnx_reader *r, onnx_scope *scope, bytes message)
{
    pb_index fields;
    TRY_PART(r->m, index_graph(r, message, &fields), r->err);
    TRY(model_string(r->m, fields.at[ONNX_GRAPH_NAME].payload, &scope->g->name, r->err));
    size_t names = fields.at[ONNX_GRAPH_INITIALIZER].count + fields.at[ONNX_GRAPH_NODE].count +
                   fields.at[ONNX_GRAPH_INPUT].count;
    TRY_ALLOC(name_map_reserve(&scope->names, &r->scratch, names), r->err);
    TRY(read_initializers(r, scope, pb_items_of(&fields, ONNX_GRAPH_INITIALIZER)));
    TRY(read_initializers(r, scope, pb_items_of(&fields, ONNX_GRAPH_SPARSE_INITIALIZER)));
    TRY(read_declarations(r, scope, pb_items_of(&fields, ONNX_GRAPH_INPUT), AS_INPUT));
    TRY(onnx_read_nodes(r, scope, &fields, ONNX_GRAPH_NODE));
    TRY(read_declarations(r, scope, pb_items_of(&fields, ONNX_GRAPH_VALUE_INFO), AS_HINT));
    return read_declarations(r, scope, pb_items_of(&fields, ONNX_GRAPH_OUTPUT), AS_OUTPUT);
}

static nnprobe_status define_all(onnx_reader *r, onnx_scope *scope, pb_items names, id_list *out)
{
    while (pb_items_next(&names)) {
        value_id id;
        TRY(onnx_define(r, scope, names.payload, &id));
        TRY_ALLOC(LIST_PUSH(&r->m->arena, out, id), r->err);
    }
    return NNPROBE_OK;
}

nnprobe_status onnx_read_function(onnx_reader *r, onnx_scope *scope, const pb_index *fields)
{
    node *declaration = ARENA_NEW(&r->m->arena, node, 1);
    TRY_ALLOC(declaration, r->err);
    *declaration = (node){.op = scope->g->name, .name = "", .owner = scope->g};
    scope->g->declaration = scope->holder = declaration;
    TRY(onnx_word(r, onnx_domain(fields->at[ONNX_FUNCTION_DOMAIN].payload), &declaration->domain));
    for (pb_items items = pb_items_of(fields, ONNX_FUNCTION_ATTRIBUTE_PROTO);
         pb_items_next(&items);)
        TRY(onnx_read_attribute(r, scope, declaration, items.payload));
    TRY(define_all(r, scope, pb_items_of(fields, ONNX_FUNCTION_INPUT), &scope->g->inputs));
    TRY(onnx_read_nodes(r, scope, fields, ONNX_FUNCTION_NODE));
    TRY(read_declarations(r, scope, pb_items_of(fields, ONNX_FUNCTION_VALUE_INFO), AS_HINT));
    return define_all(r, scope, pb_items_of(fields, ONNX_FUNCTION_OUTPUT), &scope->g->outputs);
}
