#include "base/numbers.h"
#include "formats/onnx/reader.h"

static const struct kind_row {
    uint64_t type;
    uint32_t field;
    attribute_kind kind;
    bool is_list;
} KINDS[] = {
    {ONNX_KIND_FLOAT, ONNX_ATTRIBUTE_F, ATTRIBUTE_FLOATS, false},
    {ONNX_KIND_INT, ONNX_ATTRIBUTE_I, ATTRIBUTE_INTS, false},
    {ONNX_KIND_STRING, ONNX_ATTRIBUTE_S, ATTRIBUTE_STRINGS, false},
    {ONNX_KIND_TENSOR, ONNX_ATTRIBUTE_T, ATTRIBUTE_TENSOR, false},
    {ONNX_KIND_SPARSE_TENSOR, ONNX_ATTRIBUTE_SPARSE_TENSOR, ATTRIBUTE_TENSOR, false},
    {ONNX_KIND_GRAPH, ONNX_ATTRIBUTE_G, ATTRIBUTE_GRAPH, false},
    {ONNX_KIND_FLOATS, ONNX_ATTRIBUTE_FLOATS, ATTRIBUTE_FLOATS, true},
    {ONNX_KIND_INTS, ONNX_ATTRIBUTE_INTS, ATTRIBUTE_INTS, true},
    {ONNX_KIND_STRINGS, ONNX_ATTRIBUTE_STRINGS, ATTRIBUTE_STRINGS, true},
};

/* Attributes of IR 1 have no type; the field that is present tells. */
static const struct kind_row *kind_of(const pb_index *fields)
{
    uint64_t type = fields->at[ONNX_ATTRIBUTE_TYPE].bits;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (type == ONNX_KIND_UNDEFINED ? fields->at[KINDS[i].field].count > 0
                                        : type == KINDS[i].type)
            return &KINDS[i];
    return NULL;
}

static nnprobe_status read_numbers(onnx_reader *r, const pb_index *fields,
                                   const struct kind_row *row, node *n, const char *name)
{
    bool is_float = row->kind == ATTRIBUTE_FLOATS;
    pb_numbers numbers = pb_numbers_of(fields, row->field, is_float ? PB_FIXED32 : PB_VARINT);
    size_t count = 1;
    attribute *a;
    if (row->is_list)
        TRY(pb_numbers_count(numbers, &count, r->err));
    TRY(node_add_attribute(r->m, n, name, row->kind, count, &a, r->err));
    a->is_list = row->is_list;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = fields->at[row->field].bits;
        bool found;
        if (row->is_list)
            TRY(pb_numbers_next(&numbers, &bits, &found, r->err));
        if (is_float)
            ((double *)a->floats)[i] = float_from_bits((uint32_t)bits);
        else
            ((int64_t *)a->ints)[i] = (int64_t)bits;
    }
    return NNPROBE_OK;
}

static nnprobe_status read_string(onnx_reader *r, bytes string, node *n, const char *name,
                                  bool is_reference)
{
    attribute *a;
    TRY(node_add_attribute(r->m, n, name, ATTRIBUTE_STRINGS, 1, &a, r->err));
    a->is_reference = is_reference;
    return model_string(r->m, string, (const char **)a->strings, r->err);
}

static nnprobe_status read_strings(onnx_reader *r, const pb_index *fields, node *n,
                                   const char *name)
{
    attribute *a;
    size_t count = fields->at[ONNX_ATTRIBUTE_STRINGS].count;
    TRY(node_add_attribute(r->m, n, name, ATTRIBUTE_STRINGS, count, &a, r->err));
    a->is_list = true;
    const char **next = (const char **)a->strings;
    for (pb_items items = pb_items_of(fields, ONNX_ATTRIBUTE_STRINGS); pb_items_next(&items);)
        TRY(model_string(r->m, items.payload, next++, r->err));
    return NNPROBE_OK;
}

static nnprobe_status read_tensor(onnx_reader *r, bytes message, bool is_sparse, node *n,
                                  const char *name)
{
    attribute *a;
    pb_index fields;
    value *v = ARENA_NEW(&r->m->arena, value, 1);
    TRY_ALLOC(v, r->err);
    value_id output = n->outputs.count > 0 ? n->outputs.items[0] : NO_VALUE;
    v->name = output == NO_VALUE ? name : model_value(r->m, output)->name;
    v->owner = n->owner;
    TRY(node_add_attribute(r->m, n, name, ATTRIBUTE_TENSOR, 1, &a, r->err));
    a->tensor = v;
    TRY(pb_index_message(message, &fields, r->err));
    return is_sparse ? onnx_read_sparse_constant(r, &fields, v) : onnx_read_constant(r, &fields, v);
}

static nnprobe_status read_subgraph(onnx_reader *r, onnx_scope *outer, bytes message, node *n,
                                    const char *name)
{
    onnx_scope scope = {.opsets = outer->opsets, .outer = outer, .depth = outer->depth + 1};
    if (scope.depth >= MAX_GRAPH_NESTING)
        return error_limit(r->err, "graphs are nested more than %d deep", MAX_GRAPH_NESTING);
    attribute *a;
    TRY(model_add_graph(r->m, outer->g, &scope.g, r->err));
    TRY(node_add_attribute(r->m, n, name, ATTRIBUTE_GRAPH, 1, &a, r->err));
    a->graph = scope.g;
    return onnx_read_graph(r, &scope, message);
}

/* Types, and lists of tensors or graphs, are kept as they are stored. */
static nnprobe_status keep_stored(onnx_reader *r, bytes message, node *n, const char *name)
{
    attribute *a;
    TRY(node_add_attribute(r->m, n, name, ATTRIBUTE_BYTES, message.size, &a, r->err));
    a->is_list = true;
    a->bytes = message.data;
    return NNPROBE_OK;
}

static nnprobe_status read_content(onnx_reader *r, onnx_scope *scope, const pb_index *fields,
                                   const struct kind_row *row, node *n, const char *name)
{
    bytes payload = fields->at[row->field].payload;
    switch (row->kind) {
    case ATTRIBUTE_STRINGS:
        return row->is_list ? read_strings(r, fields, n, name)
                            : read_string(r, payload, n, name, false);
    case ATTRIBUTE_TENSOR:
        return read_tensor(r, payload, row->type == ONNX_KIND_SPARSE_TENSOR, n, name);
    case ATTRIBUTE_GRAPH: return read_subgraph(r, scope, payload, n, name);
    default: return read_numbers(r, fields, row, n, name);
    }
}

nnprobe_status onnx_read_attribute(onnx_reader *r, onnx_scope *scope, node *n, bytes message)
{
    pb_index fields;
    const char *name;
    TRY_AT(pb_index_message(message, &fields, r->err), r->err, "attribute");
    TRY(onnx_word(r, fields.at[ONNX_ATTRIBUTE_NAME].payload, &name));
    bytes reference = fields.at[ONNX_ATTRIBUTE_REF_ATTR_NAME].payload;
    if (reference.size > 0)
        return read_string(r, reference, n, name, true);
    const struct kind_row *row = kind_of(&fields);
    if (!row)
        return keep_stored(r, message, n, name);
    TRY_AT(read_content(r, scope, &fields, row, n, name), r->err, "attribute \"%s\"", name);
    return NNPROBE_OK;
}
