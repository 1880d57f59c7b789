#include "wire/protobuf.h"

nnprobe_status pb_varint(bytes *rest, uint64_t *out, nnprobe_error *err)
{
    enum { LONGEST = 10 };
    uint64_t value = 0;
    for (size_t i = 0; i < rest->size && i < LONGEST; i++) {
        value |= (uint64_t)(rest->data[i] & 0x7F) << (7 * i);
        if (rest->data[i] < 0x80) {
            bytes_slice(*rest, i + 1, rest->size - i - 1, rest);
            *out = value;
            return NNPROBE_OK;
        }
    }
    return error_invalid(err, "the number at offset %llu is %s", (unsigned long long)rest->origin,
                         rest->size < LONGEST ? "cut short" : "too long");
}

static nnprobe_status read_number(bytes *rest, pb_wire_type type, uint64_t *out, nnprobe_error *err)
{
    if (type == PB_VARINT)
        return pb_varint(rest, out, err);
    return bytes_take_uint(rest, type == PB_FIXED32 ? 4 : 8, out, err);
}

static nnprobe_status split_any_field(bytes *rest, pb_field *out, nnprobe_error *err)
{
    uint64_t start = rest->origin, tag;
    TRY(pb_varint(rest, &tag, err));
    *out = (pb_field){.number = (uint32_t)(tag >> 3), .type = (pb_wire_type)(tag & 7)};
    bool is_number = out->type == PB_VARINT || out->type == PB_FIXED32 || out->type == PB_FIXED64;
    if (out->number == 0 || tag > UINT32_MAX || (!is_number && out->type != PB_BYTES))
        return error_invalid(err, "no protobuf field starts at offset %llu",
                             (unsigned long long)start);
    if (is_number)
        return read_number(rest, out->type, &out->bits, err);
    uint64_t length;
    TRY(pb_varint(rest, &length, err));
    return bytes_take(rest, length, &out->payload, err);
}

/* Most fields have a tag of one byte, and a number or length of one more. */
static inline nnprobe_status split_field(bytes *rest, pb_field *out, nnprobe_error *err)
{
    const bytes in = *rest;
    if (in.size < 2 || (in.data[0] | in.data[1]) >= 0x80 || in.data[0] < 1 << 3)
        return split_any_field(rest, out, err);
    pb_field field = {in.data[0] >> 3, (pb_wire_type)(in.data[0] & 7)};
    if (field.type == PB_VARINT)
        field.bits = in.data[1];
    else if (field.type != PB_BYTES || !bytes_slice(in, 2, in.data[1], &field.payload))
        return split_any_field(rest, out, err);
    bytes_slice(in, 2 + field.payload.size, in.size - 2 - field.payload.size, rest);
    *out = field;
    return NNPROBE_OK;
}

nnprobe_status pb_next(bytes *rest, pb_field *out, nnprobe_error *err)
{
    return split_field(rest, out, err);
}

nnprobe_status pb_find(bytes message, uint32_t number, pb_field *out, nnprobe_error *err)
{
    *out = (pb_field){0};
    while (message.size > 0) {
        pb_field field;
        TRY(split_field(&message, &field, err));
        if (field.number == number)
            *out = field;
    }
    return NNPROBE_OK;
}

bool pb_cut_field(bytes rest, pb_field *out)
{
    nnprobe_error unused;
    uint64_t tag, length;
    if (pb_varint(&rest, &tag, &unused) != NNPROBE_OK || (tag & 7) != PB_BYTES ||
        pb_varint(&rest, &length, &unused) != NNPROBE_OK)
        return false;
    *out = (pb_field){(uint32_t)(tag >> 3), PB_BYTES, .payload = rest};
    bytes_slice(rest, 0, length, &out->payload);
    return true;
}

nnprobe_status pb_count(bytes message, uint32_t number, size_t *out, nnprobe_error *err)
{
    *out = 0;
    while (message.size > 0) {
        pb_field field;
        TRY(split_field(&message, &field, err));
        *out += field.number == number;
    }
    return NNPROBE_OK;
}

nnprobe_status pb_index_next(bytes *rest, pb_index *index, nnprobe_error *err)
{
    bytes start = *rest;
    pb_field field;
    TRY(split_field(rest, &field, err));
    if (field.number >= PB_INDEXED_NUMBERS)
        return NNPROBE_OK;
    pb_entry *entry = &index->at[field.number];
    if (entry->count++ == 0)
        entry->span = start;
    entry->span.size = (size_t)(rest->origin - entry->span.origin);
    entry->bits = field.bits;
    entry->payload = field.payload;
    return NNPROBE_OK;
}

nnprobe_status pb_index_message(bytes message, pb_index *out, nnprobe_error *err)
{
    *out = (pb_index){0};
    while (message.size > 0)
        TRY(pb_index_next(&message, out, err));
    return NNPROBE_OK;
}

bool pb_items_next(pb_items *items)
{
    nnprobe_error unused; /* Indexing has checked these fields. */
    pb_field field;
    while (items->rest.size > 0 && split_field(&items->rest, &field, &unused) == NNPROBE_OK) {
        if (field.number == items->number) {
            items->payload = field.payload;
            return true;
        }
    }
    return false;
}

nnprobe_status pb_numbers_next(pb_numbers *numbers, uint64_t *bits, bool *found, nnprobe_error *err)
{
    *found = true;
    while (numbers->packed.size == 0) {
        if (numbers->rest.size == 0) {
            *found = false;
            return NNPROBE_OK;
        }
        pb_field field;
        TRY(split_field(&numbers->rest, &field, err));
        if (field.number != numbers->number)
            continue;
        if (field.type == numbers->type) {
            *bits = field.bits;
            return NNPROBE_OK;
        }
        numbers->packed = field.payload;
    }
    return read_number(&numbers->packed, numbers->type, bits, err);
}

nnprobe_status pb_numbers_count(pb_numbers numbers, size_t *out, nnprobe_error *err)
{
    for (*out = 0;; ++*out) {
        uint64_t bits;
        bool found;
        TRY(pb_numbers_next(&numbers, &bits, &found, err));
        if (!found)
            return NNPROBE_OK;
    }
}

static void write_raw_varint(text *out, uint64_t value)
{
    do {
        char byte = (char)((value & 0x7F) | (value > 0x7F ? 0x80 : 0));
        text_append(out, &byte, 1);
        value >>= 7;
    } while (value > 0);
}

void pb_write_varint(text *out, uint32_t number, uint64_t value)
{
    write_raw_varint(out, (uint64_t)number << 3 | PB_VARINT);
    write_raw_varint(out, value);
}

void pb_write_fixed(text *out, uint32_t number, uint64_t bits, size_t width)
{
    write_raw_varint(out, (uint64_t)number << 3 | (width == 4 ? PB_FIXED32 : PB_FIXED64));
    text_append(out, (const char *)&bits, width);
}

void pb_write_length(text *out, uint32_t number, uint64_t length)
{
    write_raw_varint(out, (uint64_t)number << 3 | PB_BYTES);
    write_raw_varint(out, length);
}
