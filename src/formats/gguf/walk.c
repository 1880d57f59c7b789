#include "formats/gguf/walk.h"

#include "formats/gguf/blocks.h"
#include "formats/gguf/header.h"
#include "graph/builder.h"

static const char *const TYPE_NAMES[] = {
    [SCHEMA_BOOL] = "BOOL",       [SCHEMA_INT8] = "INT8",       [SCHEMA_UINT8] = "UINT8",
    [SCHEMA_INT16] = "INT16",     [SCHEMA_UINT16] = "UINT16",   [SCHEMA_INT32] = "INT32",
    [SCHEMA_UINT32] = "UINT32",   [SCHEMA_INT64] = "INT64",     [SCHEMA_UINT64] = "UINT64",
    [SCHEMA_FLOAT32] = "FLOAT32", [SCHEMA_FLOAT64] = "FLOAT64", [SCHEMA_STRING] = "STRING",
    [SCHEMA_TABLE] = "ARRAY",
};

/* Parsing has bounded the depth of arrays. */
static nnprobe_status walk_value(const gguf_value *stored, const char *key, field_visitor *v,
                                 nnprobe_error *err)
{
    if (stored->type != SCHEMA_TABLE) {
        v->value(v, key, &(field_value){stored->type, stored->bits, stored->contents});
        return NNPROBE_OK;
    }
    bytes rest = stored->contents;
    v->open(v, key, stored->item_type == SCHEMA_TABLE ? GROUP_LIST : GROUP_ARRAY, stored->count);
    for (uint64_t i = 0; i < stored->count; i++) {
        gguf_value item;
        TRY(gguf_take_value(&rest, stored->item_type, &item, err));
        TRY(walk_value(&item, NULL, v, err));
    }
    v->close(v);
    return NNPROBE_OK;
}

static nnprobe_status walk_entry(const gguf_entry *entry, field_visitor *v, nnprobe_error *err)
{
    v->open(v, NULL, GROUP_RECORD, 0);
    visit_string(v, "key", entry->key);
    visit_string(v, "type", bytes_of(TYPE_NAMES[entry->value.type]));
    if (entry->value.type == SCHEMA_TABLE)
        visit_string(v, "item_type", bytes_of(TYPE_NAMES[entry->value.item_type]));
    TRY(walk_value(&entry->value, "value", v, err));
    v->close(v);
    return NNPROBE_OK;
}

static void walk_tensor(const gguf_tensor *t, field_visitor *v)
{
    const ggml_type *type = ggml_type_of(t->type);
    schema_constant name = {type ? type->name : NULL, (int32_t)t->type};
    schema_enum names = {type != NULL, &name};
    v->open(v, NULL, GROUP_RECORD, 0);
    visit_string(v, "name", t->name);
    v->open(v, "dimensions", GROUP_ARRAY, (size_t)t->shape.rank);
    for (int axis = t->shape.rank - 1; axis >= 0; axis--)
        visit_number(v, NULL, SCHEMA_INT64, (uint64_t)t->shape.dims[axis]);
    v->close(v);
    v->value(v, "type", &(field_value){SCHEMA_UINT32, t->type, .names = &names});
    visit_number(v, "offset", SCHEMA_UINT64, t->offset);
    v->close(v);
}

nnprobe_status gguf_walk(model *m, field_visitor *v, nnprobe_error *err)
{
    gguf_header header;
    TRY(gguf_parse(m->contents, &m->arena, &header, err));
    visit_number(v, "version", SCHEMA_UINT32, header.version);
    v->open(v, "metadata", GROUP_LIST, header.entries.count);
    for (size_t i = 0; i < header.entries.count; i++)
        TRY(walk_entry(&header.entries.items[i], v, err));
    v->close(v);
    v->open(v, "tensors", GROUP_LIST, header.tensors.count);
    for (size_t i = 0; i < header.tensors.count; i++)
        walk_tensor(&header.tensors.items[i], v);
    v->close(v);
    visit_number(v, "data_offset", SCHEMA_UINT64, header.data_offset);
    return NNPROBE_OK;
}
