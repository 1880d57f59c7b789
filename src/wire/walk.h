/* Walks over every stored field of a message. They know no format: a schema table says what the
 * fields are, and a visitor hears of them one by one, so nothing is held in memory.
 *
 * A walk that meets damage has visited what came before it, and leaves its groups open. */
#ifndef WIRE_WALK_H
#define WIRE_WALK_H

#include "base/bytes.h"
#include "wire/schema.h"

typedef enum field_group {
    GROUP_RECORD, /* Fields with keys. */
    GROUP_LIST,   /* Records, or things of mixed kinds. */
    GROUP_ARRAY   /* Numbers or strings. */
} field_group;

typedef struct field_value {
    schema_type type; /* A number's type, SCHEMA_STRING, SCHEMA_BYTES; or SCHEMA_TABLE for null. */
    uint64_t bits;
    bytes content;
    const schema_enum *names;
    bool is_default; /* Not stored: FlatBuffers leave out a number that equals its default. */
} field_value;

/* Keys are NULL in lists and arrays. */
typedef struct field_visitor {
    /* `count` is the length of a list or an array. */
    void (*open)(struct field_visitor *self, const char *key, field_group group, size_t count);
    void (*close)(struct field_visitor *self);
    void (*value)(struct field_visitor *self, const char *key, const field_value *value);
    /* A walk may leave out an array's items past this many. */
    size_t longest_array;
} field_visitor;

/* No walk opens more groups at once. */
enum { DEEPEST_WALK = 300 };

/* These two add the root's fields to the record that is open. */
nnprobe_status walk_protobuf(bytes message, const schema_table *root, field_visitor *v,
                             nnprobe_error *err);
nnprobe_status walk_flatbuffer(bytes buffer, const schema_table *root, field_visitor *v,
                               nnprobe_error *err);
nnprobe_status walk_json(bytes source, const char *key, field_visitor *v, nnprobe_error *err);

static inline void visit_number(field_visitor *v, const char *key, schema_type type, uint64_t bits)
{
    v->value(v, key, &(field_value){.type = type, .bits = bits});
}

static inline void visit_string(field_visitor *v, const char *key, bytes content)
{
    v->value(v, key, &(field_value){.type = SCHEMA_STRING, .content = content});
}

#endif
