/* Reading JSON, through json-c. */
#ifndef WIRE_JSON_H
#define WIRE_JSON_H

#include <json-c/json.h>

#include "base/bytes.h"

/* The caller frees the result with json_object_put. */
nnprobe_status json_parse(bytes source, json_object **out, nnprobe_error *err);

/* These accept NULL and values of the wrong type, and then give NULL, 0 or the fallback. */
json_object *json_member(json_object *object, const char *key);
size_t json_length(json_object *array);
json_object *json_at(json_object *array, size_t index);
const char *json_text(json_object *string, const char *fallback);
int64_t json_integer(json_object *number, int64_t fallback);

/* Walks an object's members in file order: json_entries_next sets `key` and `value`. */
typedef struct json_entries {
    struct lh_entry *next;
    const char *key;
    json_object *value;
} json_entries;

json_entries json_entries_of(json_object *object);
bool json_entries_next(json_entries *entries);

#endif
