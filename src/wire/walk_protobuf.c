/* The occurrences of a field may be scattered, so a message is scanned once for each field that
 * it has. They are shown together, in the order in which the fields first occur. */
#include "base/numbers.h"
#include "wire/protobuf.h"
#include "wire/walk.h"

enum { DEEPEST = 100, MOST_FIELDS = 64 };

/* One known field of a message. `span` runs from its first occurrence to its last. */
typedef struct occurrences {
    const schema_field *field;
    bytes span;
    size_t count;
} occurrences;

typedef struct survey {
    occurrences known[MOST_FIELDS];
    size_t known_count, unknown_count;
    bytes sound; /* The message, up to any damage. */
} survey;

static nnprobe_status walk_fields(bytes message, const schema_table *schema, int depth,
                                  field_visitor *v, nnprobe_error *err);

static pb_wire_type wire_type_of(schema_type type)
{
    if (schema_is_float(type))
        return type == SCHEMA_FLOAT32 ? PB_FIXED32 : PB_FIXED64;
    return schema_is_number(type) ? PB_VARINT : PB_BYTES;
}

/* As in protobuf itself, a field of the wrong wire type counts as unknown. */
static bool is_instance(const pb_field *stored, const schema_field *f)
{
    return f && f->number == stored->number &&
           (stored->type == wire_type_of(f->type) || (f->repeated && stored->type == PB_BYTES));
}

static void record(survey *s, const schema_field *f, bytes from, bytes after)
{
    size_t i = 0;
    while (i < s->known_count && s->known[i].field != f)
        i++;
    if (i == s->known_count)
        s->known[s->known_count++] = (occurrences){f, from};
    s->known[i].span.size = (size_t)(after.origin - s->known[i].span.origin);
    s->known[i].count++;
}

static nnprobe_status take_survey(bytes message, const schema_table *schema, survey *s,
                                  nnprobe_error *err)
{
    s->known_count = s->unknown_count = 0;
    s->sound = (bytes){message.data, 0, message.origin};
    if (schema->count > MOST_FIELDS)
        return error_limit(err, "%s has more than %d fields", schema->name, MOST_FIELDS);
    for (bytes rest = message; rest.size > 0; s->sound.size = message.size - rest.size) {
        bytes from = rest;
        pb_field stored;
        TRY(pb_next(&rest, &stored, err));
        const schema_field *f = schema_field_of(schema, stored.number);
        if (is_instance(&stored, f))
            record(s, f, from, rest);
        else
            s->unknown_count++;
    }
    return NNPROBE_OK;
}

static nnprobe_status walk_numbers(const occurrences *o, field_visitor *v, nnprobe_error *err)
{
    const schema_field *f = o->field;
    pb_numbers numbers = {o->span, f->number, wire_type_of(f->type)};
    size_t count;
    TRY(pb_numbers_count(numbers, &count, err));
    v->open(v, f->name, GROUP_ARRAY, count);
    for (size_t i = 0; i < min_size(count, v->longest_array); i++) {
        field_value number = {.type = f->type, .names = f->names};
        bool found;
        TRY(pb_numbers_next(&numbers, &number.bits, &found, err));
        v->value(v, NULL, &number);
    }
    v->close(v);
    return NNPROBE_OK;
}

static nnprobe_status walk_one(const char *key, const pb_field *stored, const schema_field *f,
                               int depth, field_visitor *v, nnprobe_error *err)
{
    if (f->type != SCHEMA_TABLE) {
        v->value(v, key, &(field_value){f->type, stored->bits, stored->payload, f->names});
        return NNPROBE_OK;
    }
    if (depth == DEEPEST)
        return error_limit(err, "messages are nested more than %d deep", DEEPEST);
    v->open(v, key, GROUP_RECORD, 0);
    TRY(walk_fields(stored->payload, f->table, depth + 1, v, err));
    v->close(v);
    return NNPROBE_OK;
}

/* A single field that is stored several times is shown as a list, so that nothing is hidden. */
static nnprobe_status walk_known(const occurrences *o, int depth, field_visitor *v,
                                 nnprobe_error *err)
{
    /* Naming every level of a deep nest would crowd the cause out of the message. */
    enum { LEVELS_NAMED = 8 };
    const schema_field *f = o->field;
    if (f->repeated && schema_is_number(f->type)) {
        TRY_AT(walk_numbers(o, v, err), err, "%s", f->name);
        return NNPROBE_OK;
    }
    bool is_list = f->repeated || o->count > 1;
    if (is_list)
        v->open(v, f->name, f->type == SCHEMA_TABLE ? GROUP_LIST : GROUP_ARRAY, o->count);
    size_t index = 0;
    for (bytes rest = o->span; rest.size > 0;) {
        pb_field stored;
        TRY(pb_next(&rest, &stored, err));
        if (!is_instance(&stored, f))
            continue;
        nnprobe_status status = walk_one(is_list ? NULL : f->name, &stored, f, depth, v, err);
        if (depth >= LEVELS_NAMED)
            TRY(status);
        if (is_list)
            TRY_AT(status, err, "%s[%zu]", f->name, index);
        TRY_AT(status, err, "%s", f->name);
        index++;
    }
    if (is_list)
        v->close(v);
    return NNPROBE_OK;
}

static nnprobe_status walk_unknown(const survey *s, const schema_table *schema, field_visitor *v,
                                   nnprobe_error *err)
{
    v->open(v, "unknown_fields", GROUP_LIST, s->unknown_count);
    for (bytes rest = s->sound; rest.size > 0;) {
        pb_field stored;
        TRY(pb_next(&rest, &stored, err));
        if (is_instance(&stored, schema_field_of(schema, stored.number)))
            continue;
        schema_type type = stored.type == PB_BYTES ? SCHEMA_BYTES : SCHEMA_UINT64;
        v->open(v, NULL, GROUP_RECORD, 0);
        visit_number(v, "number", SCHEMA_UINT32, stored.number);
        visit_number(v, "wire_type", SCHEMA_UINT32, stored.type);
        v->value(v, "value", &(field_value){type, stored.bits, stored.payload});
        v->close(v);
    }
    v->close(v);
    return NNPROBE_OK;
}

static nnprobe_status walk_fields(bytes message, const schema_table *schema, int depth,
                                  field_visitor *v, nnprobe_error *err)
{
    survey s;
    nnprobe_status damage = take_survey(message, schema, &s, err);
    for (size_t i = 0; i < s.known_count; i++)
        TRY(walk_known(&s.known[i], depth, v, err));
    if (s.unknown_count > 0)
        TRY(walk_unknown(&s, schema, v, err));
    return damage;
}

nnprobe_status walk_protobuf(bytes message, const schema_table *root, field_visitor *v,
                             nnprobe_error *err)
{
    return walk_fields(message, root, 0, v, err);
}
