/* Schemas as tables, for protobuf and FlatBuffers alike. tools/generate_schemas.py fills them. */
#ifndef WIRE_SCHEMA_H
#define WIRE_SCHEMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum schema_type {
    SCHEMA_BOOL,
    SCHEMA_INT8,
    SCHEMA_UINT8,
    SCHEMA_INT16,
    SCHEMA_UINT16,
    SCHEMA_INT32,
    SCHEMA_UINT32,
    SCHEMA_INT64,
    SCHEMA_UINT64,
    SCHEMA_FLOAT32,
    SCHEMA_FLOAT64,
    SCHEMA_STRING,
    SCHEMA_BYTES,
    SCHEMA_TABLE,
    SCHEMA_UNION /* FlatBuffers only. The slot before it holds the tag. */
} schema_type;

typedef struct schema_table schema_table;

typedef struct schema_constant {
    const char *name;
    int32_t number;
    const schema_table *table; /* In a union, the member that this tag stands for. */
} schema_constant;

typedef struct schema_enum {
    size_t count;
    const schema_constant *constants;
} schema_enum;

typedef struct schema_field {
    const char *name;
    uint32_t number; /* A protobuf field number, or a FlatBuffers slot. */
    schema_type type;
    bool repeated;
    double fallback;
    const schema_table *table;
    const schema_enum *names;
} schema_field;

struct schema_table {
    const char *name;
    size_t count;
    const schema_field *fields;
};

/* These return NULL when there is no such entry. */
const schema_constant *schema_constant_of(const schema_enum *names, int64_t number);
const schema_field *schema_field_of(const schema_table *table, uint32_t number);
const schema_field *schema_field_named(const schema_table *table, const char *name);

static inline bool schema_is_number(schema_type type)
{
    return type <= SCHEMA_FLOAT64;
}

static inline bool schema_is_float(schema_type type)
{
    return type == SCHEMA_FLOAT32 || type == SCHEMA_FLOAT64;
}

/* The bytes that a field of this type takes in a FlatBuffer. */
size_t schema_width(schema_type type);
/* The meaning of a stored number's bits. */
int64_t schema_integer(schema_type type, uint64_t bits);
double schema_real(schema_type type, uint64_t bits);

#endif
