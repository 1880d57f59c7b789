#include "base/numbers.h"
#include "wire/flatbuffers.h"
#include "wire/walk.h"

typedef struct walker {
    fb_reader reader;
    field_visitor *visitor;
} walker;

static nnprobe_status walk_fields(walker *w, fb_table table, const schema_table *schema, int depth);

static nnprobe_status visit(walker *w, const char *key, field_value value)
{
    if (w->reader.status == NNPROBE_OK)
        w->visitor->value(w->visitor, key, &value);
    return w->reader.status;
}

static nnprobe_status walk_table(walker *w, const char *key, fb_table table,
                                 const schema_table *schema, int depth)
{
    enum { DEEPEST = 64 };
    TRY(w->reader.status);
    if (depth == DEEPEST)
        return error_limit(w->reader.err, "tables are nested more than %d deep", DEEPEST);
    w->visitor->open(w->visitor, key, GROUP_RECORD, 0);
    TRY(walk_fields(w, table, schema, depth + 1));
    w->visitor->close(w->visitor);
    return NNPROBE_OK;
}

static nnprobe_status walk_item(walker *w, fb_vector list, size_t index, const schema_field *f,
                                int depth)
{
    if (f->type == SCHEMA_TABLE)
        return walk_table(w, NULL, fb_child_at(&w->reader, list, index), f->table, depth);
    field_value item = {.type = f->type, .names = f->names};
    size_t width = schema_width(f->type);
    if (f->type == SCHEMA_STRING)
        item.content = fb_string_at(&w->reader, list, index);
    else
        TRY(bytes_uint(list.elements, index * width, width, &item.bits, w->reader.err));
    return visit(w, NULL, item);
}

static nnprobe_status walk_list(walker *w, fb_table table, const schema_field *f, int depth)
{
    field_visitor *v = w->visitor;
    fb_vector list = fb_list(&w->reader, table, f->number, f->type);
    TRY_AT(w->reader.status, w->reader.err, "%s", f->name);
    bool is_array = f->type != SCHEMA_TABLE;
    size_t count = is_array ? min_size(list.count, v->longest_array) : list.count;
    v->open(v, f->name, is_array ? GROUP_ARRAY : GROUP_LIST, list.count);
    for (size_t i = 0; i < count; i++)
        TRY_AT(walk_item(w, list, i, f, depth), w->reader.err, "%s[%zu]", f->name, i);
    v->close(v);
    return NNPROBE_OK;
}

static field_value number_in(walker *w, fb_table table, const schema_field *f)
{
    field_value number = {f->type, .names = f->names, .is_default = !fb_has(table, f->number)};
    if (!schema_is_float(f->type)) {
        number.bits =
            (uint64_t)fb_integer(&w->reader, table, f->number, f->type, (int64_t)f->fallback);
        return number;
    }
    double real = fb_real(&w->reader, table, f->number, f->type, f->fallback);
    if (f->type == SCHEMA_FLOAT32)
        number.bits = float_to_bits((float)real);
    else
        memcpy(&number.bits, &real, sizeof real);
    return number;
}

/* A member that the schema lacks is shown as a table whose slots are all unknown. */
static const schema_table *union_member(walker *w, fb_table table, const schema_field *f)
{
    static const schema_table unknown = {"unknown"};
    int64_t tag = fb_integer(&w->reader, table, f->number - 1, SCHEMA_UINT8, 0);
    const schema_constant *member = schema_constant_of(f->names, tag);
    return member ? member->table : &unknown;
}

static nnprobe_status walk_single(walker *w, fb_table table, const schema_field *f, int depth)
{
    if (schema_is_number(f->type))
        return visit(w, f->name, number_in(w, table, f));
    if (!fb_has(table, f->number))
        return NNPROBE_OK;
    /* Not fb_blob: bytes that are shown must be paid for, as they may be shared. */
    if (f->type == SCHEMA_STRING || f->type == SCHEMA_BYTES)
        return visit(w, f->name,
                     (field_value){f->type, .content = fb_string(&w->reader, table, f->number)});
    const schema_table *schema = f->type == SCHEMA_UNION ? union_member(w, table, f) : f->table;
    if (!schema)
        return w->reader.status;
    return walk_table(w, f->name, fb_child(&w->reader, table, f->number), schema, depth);
}

/* Nothing in the file says what type these have, so only their presence can be shown. */
static void walk_unknown_slots(field_visitor *v, fb_table table, const schema_table *schema)
{
    /* Bounds the work for each of many tables that share one huge list of slots. */
    enum { MOST_SLOTS = 64 };
    uint32_t unknown[MOST_SLOTS];
    size_t count = 0;
    for (uint32_t slot = 0; slot < MOST_SLOTS; slot++)
        if (fb_has(table, slot) && !schema_field_of(schema, slot))
            unknown[count++] = slot;
    if (count == 0)
        return;
    v->open(v, "unknown_slots", GROUP_ARRAY, count);
    for (size_t i = 0; i < count; i++)
        visit_number(v, NULL, SCHEMA_UINT32, unknown[i]);
    v->close(v);
}

static nnprobe_status walk_fields(walker *w, fb_table table, const schema_table *schema, int depth)
{
    for (size_t i = 0; i < schema->count; i++) {
        const schema_field *f = &schema->fields[i];
        if (!f->repeated)
            TRY_AT(walk_single(w, table, f, depth), w->reader.err, "%s", f->name);
        else if (fb_has(table, f->number))
            TRY(walk_list(w, table, f, depth));
    }
    walk_unknown_slots(w->visitor, table, schema);
    return NNPROBE_OK;
}

nnprobe_status walk_flatbuffer(bytes buffer, const schema_table *root, field_visitor *v,
                               nnprobe_error *err)
{
    walker w = {fb_open(buffer, err), v};
    fb_table table = fb_root(&w.reader);
    TRY(w.reader.status);
    return walk_fields(&w, table, root, 0);
}
