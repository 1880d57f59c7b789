#include "wire/flexbuffers.h"

#include "base/numbers.h"

enum stored_type {
    INT = 1,
    UINT = 2,
    FLOAT = 3,
    KEY = 4,
    STRING = 5,
    INDIRECT_INT = 6,
    INDIRECT_FLOAT = 8,
    MAP = 9,
    VECTOR = 10,
    VECTOR_OF_INT = 11,
    VECTOR_OF_KEY = 14,
    PAIR_OF_INT = 16,
    FOUR_OF_FLOAT = 24,
    BOOL = 26,
    VECTOR_OF_BOOL = 36
};

static bool load(bytes buffer, uint64_t position, uint64_t width, uint64_t *out)
{
    nnprobe_error unused;
    return width > 0 && width <= sizeof *out &&
           bytes_uint(buffer, position, width, out, &unused) == NNPROBE_OK;
}

static flex_value number(unsigned type, uint64_t bits, size_t width)
{
    if (type != FLOAT)
        return (flex_value){FLEX_INTEGER,
                            type == INT ? sign_extend(bits, 8 * (unsigned)width) : (int64_t)bits};
    return (flex_value){FLEX_REAL, .real = width == 8 ? double_from_bits(bits)
                                                      : float_from_bits((uint32_t)bits)};
}

/* A key has no length, but ends with a zero. */
static flex_value key_at(bytes buffer, uint64_t position)
{
    enum { LONGEST = 1024 };
    flex_value out = {FLEX_STRING};
    if (position >= buffer.size)
        return (flex_value){0};
    size_t length =
        strnlen((const char *)buffer.data + position, min_size(buffer.size - position, LONGEST));
    bytes_slice(buffer, position, length, &out.text);
    return out;
}

static flex_value container(bytes buffer, uint64_t position, size_t width, unsigned type)
{
    flex_value out = {type == MAP ? FLEX_MAP : FLEX_VECTOR, .buffer = buffer, .position = position,
                      .width = width};
    if (type >= PAIR_OF_INT && type <= FOUR_OF_FLOAT) {
        out.count = 2 + (type - PAIR_OF_INT) / 3;
        out.item_type = INT + (type - PAIR_OF_INT) % 3;
        return out;
    }
    uint64_t count;
    if (!load(buffer, position - width, width, &count) || count > buffer.size)
        return (flex_value){0};
    out.count = (size_t)count;
    if (type == STRING)
        out.kind = bytes_slice(buffer, position, count, &out.text) ? FLEX_STRING : FLEX_OTHER;
    else if (type == VECTOR_OF_BOOL || (type >= VECTOR_OF_INT && type <= VECTOR_OF_KEY))
        out.item_type = INT + type - VECTOR_OF_INT;
    else if (type != MAP && type != VECTOR)
        out.kind = FLEX_OTHER;
    return out;
}

/* `packed` is the type times 4, plus the logarithm of the width of what the slot points to. */
static flex_value value_at(bytes buffer, uint64_t slot, size_t slot_width, uint64_t packed)
{
    unsigned type = (unsigned)packed >> 2;
    size_t width = (size_t)1 << (packed & 3);
    uint64_t bits;
    if (type == 0 || !load(buffer, slot, slot_width, &bits))
        return (flex_value){0};
    if (type <= FLOAT || type == BOOL)
        return number(type, bits, slot_width);
    uint64_t position = slot - bits;
    if (type == KEY)
        return key_at(buffer, position);
    if (type < INDIRECT_INT || type > INDIRECT_FLOAT)
        return container(buffer, position, width, type);
    return load(buffer, position, width, &bits) ? number(INT + type - INDIRECT_INT, bits, width)
                                                : (flex_value){0};
}

flex_value flex_root(bytes buffer)
{
    uint64_t width, packed;
    if (!load(buffer, buffer.size - 1, 1, &width) || !load(buffer, buffer.size - 2, 1, &packed))
        return (flex_value){0};
    return value_at(buffer, buffer.size - 2 - width, (size_t)width, packed);
}

flex_value flex_item(const flex_value *parent, size_t index)
{
    uint64_t packed = parent->item_type << 2;
    uint64_t types = parent->position + parent->count * parent->width;
    if (!parent->item_type && !load(parent->buffer, types + index, 1, &packed))
        return (flex_value){0};
    return value_at(parent->buffer, parent->position + index * parent->width, parent->width,
                    packed);
}

flex_value flex_key(const flex_value *map, size_t index)
{
    /* Before its count, a map has the offset and the width of its vector of keys. */
    uint64_t slot = map->position - 3 * map->width, offset, width;
    if (!load(map->buffer, slot, map->width, &offset) ||
        !load(map->buffer, slot + map->width, map->width, &width))
        return (flex_value){0};
    return value_at(map->buffer, slot - offset + index * width, (size_t)width, KEY << 2);
}
