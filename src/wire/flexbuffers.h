/* A checked reader for FlexBuffers, the form of FlatBuffers that needs no schema. */
#ifndef WIRE_FLEXBUFFERS_H
#define WIRE_FLEXBUFFERS_H

#include "base/bytes.h"

typedef enum flex_kind {
    FLEX_OTHER,   /* Null, a blob, or anything damaged. */
    FLEX_INTEGER, /* Bools too. */
    FLEX_REAL,
    FLEX_STRING,
    FLEX_VECTOR,
    FLEX_MAP
} flex_kind;

typedef struct flex_value {
    flex_kind kind;
    int64_t integer;
    double real;
    bytes text;
    size_t count; /* Of a vector's or a map's items. */

    bytes buffer;
    uint64_t position;
    size_t width;
    unsigned item_type; /* 0 if each item has its own. */
} flex_value;

flex_value flex_root(bytes buffer);
/* For these, index < count. */
flex_value flex_item(const flex_value *parent, size_t index);
flex_value flex_key(const flex_value *map, size_t index);

#endif
