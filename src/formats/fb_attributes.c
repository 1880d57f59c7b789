#include "formats/fb_attributes.h"

#include "graph/builder.h"

static attribute_kind kind_of(const schema_field *field)
{
    if (field->type == SCHEMA_BYTES)
        return ATTRIBUTE_BYTES;
    if (field->type == SCHEMA_TABLE || field->type == SCHEMA_UNION)
        return ATTRIBUTE_NONE;
    if (field->type == SCHEMA_STRING || field->names)
        return ATTRIBUTE_STRINGS;
    return schema_is_float(field->type) ? ATTRIBUTE_FLOATS : ATTRIBUTE_INTS;
}

static nnprobe_status set_integer(model *m, const schema_field *field, attribute *a, size_t index,
                                  int64_t number, nnprobe_error *err)
{
    if (!field->names) {
        ((int64_t *)a->ints)[index] = number;
        return NNPROBE_OK;
    }
    const schema_constant *known = schema_constant_of(field->names, number);
    const char *name = known ? known->name : arena_format(&m->arena, "%lld", (long long)number);
    TRY_ALLOC(((const char **)a->strings)[index] = name, err);
    return NNPROBE_OK;
}

static nnprobe_status add_single(model *m, fb_reader *r, fb_table table, const schema_field *field,
                                 node *n)
{
    attribute *a;
    TRY(node_add_attribute(m, n, field->name, kind_of(field), 1, &a, r->err));
    if (field->type == SCHEMA_STRING)
        return model_string(m, fb_string(r, table, field->number), (const char **)a->strings,
                            r->err);
    if (a->kind == ATTRIBUTE_FLOATS) {
        *(double *)a->floats = fb_real(r, table, field->number, field->type, field->fallback);
        return NNPROBE_OK;
    }
    int64_t number = fb_integer(r, table, field->number, field->type, (int64_t)field->fallback);
    return set_integer(m, field, a, 0, number, r->err);
}

static nnprobe_status add_list(model *m, fb_reader *r, fb_table table, const schema_field *field,
                               node *n)
{
    bool is_blob = field->type == SCHEMA_BYTES;
    fb_vector list = fb_list(r, table, field->number, is_blob ? SCHEMA_UINT8 : field->type);
    attribute *a;
    TRY(node_add_attribute(m, n, field->name, kind_of(field), list.count, &a, r->err));
    a->is_list = true;
    if (is_blob)
        a->bytes = list.elements.data;
    for (size_t i = 0; i < list.count && !is_blob; i++) {
        if (field->type == SCHEMA_STRING)
            TRY(model_string(m, fb_string_at(r, list, i), (const char **)a->strings + i, r->err));
        else if (a->kind == ATTRIBUTE_FLOATS)
            ((double *)a->floats)[i] = fb_real_at(list, i);
        else
            TRY(set_integer(m, field, a, i, fb_integer_at(list, i), r->err));
    }
    return NNPROBE_OK;
}

nnprobe_status fb_add_attributes(model *m, fb_reader *r, fb_table table, const schema_table *schema,
                                 node *n)
{
    for (size_t i = 0; i < schema->count; i++) {
        const schema_field *field = &schema->fields[i];
        bool has_default = schema_is_number(field->type) && !field->repeated;
        if (kind_of(field) == ATTRIBUTE_NONE || (!has_default && !fb_has(table, field->number)))
            continue;
        bool is_list = field->repeated || field->type == SCHEMA_BYTES;
        TRY(is_list ? add_list(m, r, table, field, n) : add_single(m, r, table, field, n));
    }
    return r->status;
}
