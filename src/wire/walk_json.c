#include "wire/json.h"
#include "wire/walk.h"

static void walk_item(json_object *item, const char *key, field_visitor *v);

static void walk_members(json_object *object, const char *key, field_visitor *v)
{
    v->open(v, key, GROUP_RECORD, 0);
    for (json_entries entries = json_entries_of(object); json_entries_next(&entries);)
        walk_item(entries.value, entries.key, v);
    v->close(v);
}

static void walk_items(json_object *array, const char *key, field_visitor *v)
{
    size_t count = json_length(array);
    field_group group = GROUP_ARRAY;
    for (size_t i = 0; i < count; i++) {
        json_type type = json_object_get_type(json_at(array, i));
        if (type == json_type_object || type == json_type_array)
            group = GROUP_LIST;
    }
    v->open(v, key, group, count);
    for (size_t i = 0; i < count; i++)
        walk_item(json_at(array, i), NULL, v);
    v->close(v);
}

static field_value value_of(json_object *item)
{
    switch (json_object_get_type(item)) {
    case json_type_boolean: return (field_value){SCHEMA_BOOL, json_object_get_boolean(item) != 0};
    case json_type_int:
        if (json_object_get_int64(item) < 0)
            return (field_value){SCHEMA_INT64, (uint64_t)json_object_get_int64(item)};
        return (field_value){SCHEMA_UINT64, json_object_get_uint64(item)};
    case json_type_double: {
        double real = json_object_get_double(item);
        field_value number = {SCHEMA_FLOAT64};
        memcpy(&number.bits, &real, sizeof real);
        return number;
    }
    case json_type_string:
        return (field_value){SCHEMA_STRING,
                             .content = {(const uint8_t *)json_object_get_string(item),
                                         (size_t)json_object_get_string_len(item)}};
    default: return (field_value){SCHEMA_TABLE};
    }
}

/* The parser bounds the depth. */
static void walk_item(json_object *item, const char *key, field_visitor *v)
{
    if (json_object_is_type(item, json_type_object)) {
        walk_members(item, key, v);
    } else if (json_object_is_type(item, json_type_array)) {
        walk_items(item, key, v);
    } else {
        field_value value = value_of(item);
        v->value(v, key, &value);
    }
}

nnprobe_status walk_json(bytes source, const char *key, field_visitor *v, nnprobe_error *err)
{
    json_object *root;
    TRY(json_parse(source, &root, err));
    walk_item(root, key, v);
    json_object_put(root);
    return NNPROBE_OK;
}
