#include "wire/flatbuffers.h"

enum { OFFSET_SIZE = 4, SLOT_SIZE = 2, VTABLE_HEADER_SIZE = 4 };

fb_reader fb_open(bytes buffer, nnprobe_error *err)
{
    enum { VISITS_PER_BYTE = 16, SMALL_FILE_ALLOWANCE = 1 << 22 };
    uint64_t budget = (uint64_t)buffer.size * VISITS_PER_BYTE + SMALL_FILE_ALLOWANCE;
    return (fb_reader){.buffer = buffer, .err = err, .budget = budget};
}

static bytes range(fb_reader *r, uint64_t position, uint64_t length)
{
    bytes result = {0};
    if (r->status == NNPROBE_OK)
        r->status = bytes_range(r->buffer, position, length, &result, r->err);
    return result;
}

static uint64_t load(fb_reader *r, uint64_t position, size_t width)
{
    uint64_t bits = 0;
    if (r->status == NNPROBE_OK)
        r->status = bytes_uint(r->buffer, position, width, &bits, r->err);
    return bits;
}

bool fb_spend(fb_reader *r, uint64_t size)
{
    if (r->status == NNPROBE_OK && size > r->budget)
        r->status = error_limit(r->err, "its tables are shared so often that they would unfold to "
                                        "many times the size of the file");
    if (r->status != NNPROBE_OK)
        return false;
    r->budget -= size;
    return true;
}

/* Where the offset stored at `position` leads. */
static uint64_t follow(fb_reader *r, uint64_t position)
{
    return position + load(r, position, OFFSET_SIZE);
}

static fb_table table_at(fb_reader *r, uint64_t position)
{
    enum { TABLE_COST = 16 };
    int64_t vtable = (int64_t)position - sign_extend(load(r, position, OFFSET_SIZE), 32);
    uint64_t size = vtable < 0 ? 0 : load(r, (uint64_t)vtable, SLOT_SIZE);
    if (r->status == NNPROBE_OK && size < VTABLE_HEADER_SIZE)
        r->status = error_invalid(r->err, "the table at offset %llu has no valid list of fields",
                                  (unsigned long long)(r->buffer.origin + position));
    bytes slots = range(r, (uint64_t)vtable + VTABLE_HEADER_SIZE, size - VTABLE_HEADER_SIZE);
    return fb_spend(r, TABLE_COST) ? (fb_table){position, slots} : (fb_table){0};
}

fb_table fb_root(fb_reader *r)
{
    return table_at(r, follow(r, 0));
}

/* 0 for an absent field. */
static uint64_t field_position(fb_table table, uint32_t slot)
{
    bytes entry;
    if (!bytes_slice(table.slots, (uint64_t)slot * SLOT_SIZE, SLOT_SIZE, &entry))
        return 0;
    uint16_t offset;
    memcpy(&offset, entry.data, sizeof offset);
    return offset ? table.position + offset : 0;
}

bool fb_has(fb_table table, uint32_t slot)
{
    return field_position(table, slot) != 0;
}

int64_t fb_integer(fb_reader *r, fb_table table, uint32_t slot, schema_type type, int64_t fallback)
{
    uint64_t position = field_position(table, slot);
    return position ? schema_integer(type, load(r, position, schema_width(type))) : fallback;
}

double fb_real(fb_reader *r, fb_table table, uint32_t slot, schema_type type, double fallback)
{
    uint64_t position = field_position(table, slot);
    return position ? schema_real(type, load(r, position, schema_width(type))) : fallback;
}

fb_table fb_child(fb_reader *r, fb_table table, uint32_t slot)
{
    uint64_t position = field_position(table, slot);
    return position ? table_at(r, follow(r, position)) : (fb_table){0};
}

/* `position` holds the offset to the vector, or is 0. */
static fb_vector vector_from(fb_reader *r, uint64_t position, schema_type type)
{
    fb_vector list = {.type = type};
    if (!position)
        return list;
    uint64_t start = follow(r, position);
    list.position = start + OFFSET_SIZE;
    list.elements = range(r, list.position, load(r, start, OFFSET_SIZE) * schema_width(type));
    list.count = list.elements.size / schema_width(type);
    return list;
}

static fb_vector paid_for(fb_reader *r, fb_vector list)
{
    return fb_spend(r, list.elements.size) ? list : (fb_vector){.type = list.type};
}

fb_vector fb_list(fb_reader *r, fb_table table, uint32_t slot, schema_type element)
{
    return paid_for(r, vector_from(r, field_position(table, slot), element));
}

bytes fb_string(fb_reader *r, fb_table table, uint32_t slot)
{
    return fb_list(r, table, slot, SCHEMA_UINT8).elements;
}

bytes fb_blob(fb_reader *r, fb_table table, uint32_t slot)
{
    return vector_from(r, field_position(table, slot), SCHEMA_UINT8).elements;
}

static uint64_t element_bits(fb_vector list, size_t index)
{
    size_t width = schema_width(list.type);
    uint64_t bits = 0;
    bytes element;
    if (bytes_slice(list.elements, (uint64_t)index * width, width, &element))
        memcpy(&bits, element.data, width);
    return bits;
}

int64_t fb_integer_at(fb_vector list, size_t index)
{
    return schema_integer(list.type, element_bits(list, index));
}

double fb_real_at(fb_vector list, size_t index)
{
    return schema_real(list.type, element_bits(list, index));
}

fb_table fb_child_at(fb_reader *r, fb_vector list, size_t index)
{
    return table_at(r, follow(r, list.position + (uint64_t)index * OFFSET_SIZE));
}

bytes fb_string_at(fb_reader *r, fb_vector list, size_t index)
{
    uint64_t position = list.position + (uint64_t)index * OFFSET_SIZE;
    return paid_for(r, vector_from(r, position, SCHEMA_UINT8)).elements;
}
