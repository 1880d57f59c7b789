#include "wire/schema.h"

#include "base/bytes.h"

const schema_constant *schema_constant_of(const schema_enum *names, int64_t number)
{
    for (size_t i = 0; names && i < names->count; i++)
        if (names->constants[i].number == number)
            return &names->constants[i];
    return NULL;
}

const schema_field *schema_field_of(const schema_table *table, uint32_t number)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->fields[i].number == number)
            return &table->fields[i];
    return NULL;
}

const schema_field *schema_field_named(const schema_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->fields[i].name, name) == 0)
            return &table->fields[i];
    return NULL;
}

size_t schema_width(schema_type type)
{
    switch (type) {
    case SCHEMA_BOOL:
    case SCHEMA_INT8:
    case SCHEMA_UINT8: return 1;
    case SCHEMA_INT16:
    case SCHEMA_UINT16: return 2;
    case SCHEMA_INT64:
    case SCHEMA_UINT64:
    case SCHEMA_FLOAT64: return 8;
    default: return 4;
    }
}

int64_t schema_integer(schema_type type, uint64_t bits)
{
    if (type == SCHEMA_BOOL)
        return bits != 0;
    bool is_signed = type == SCHEMA_INT8 || type == SCHEMA_INT16 || type == SCHEMA_INT32;
    return is_signed ? sign_extend(bits, 8 * (unsigned)schema_width(type)) : (int64_t)bits;
}

double schema_real(schema_type type, uint64_t bits)
{
    if (type == SCHEMA_FLOAT32)
        return float_from_bits((uint32_t)bits);
    return type == SCHEMA_FLOAT64 ? double_from_bits(bits) : (double)schema_integer(type, bits);
}
