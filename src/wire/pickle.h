/* Parses Python's binary pickles into plain data. Nothing is imported or called: a call is only
 * recorded. Objects may be shared and may contain themselves, so bound any walk over them. */
#ifndef WIRE_PICKLE_H
#define WIRE_PICKLE_H

#include "base/arena.h"
#include "base/bytes.h"

typedef enum pickle_kind {
    PICKLE_NONE,
    PICKLE_BOOL,      /* `integer` */
    PICKLE_INT,       /* `integer` */
    PICKLE_FLOAT,     /* `real` */
    PICKLE_STRING,    /* `text`, also for bytes */
    PICKLE_GLOBAL,    /* `module` and `text` */
    PICKLE_SEQUENCE,  /* `items`: a tuple, list or set */
    PICKLE_DICT,      /* `items`: keys and values in turn */
    PICKLE_CALL,      /* `callee` and `arguments`; `items` and `state` were given to the result */
    PICKLE_PERSISTENT /* `arguments` names something outside the pickle */
} pickle_kind;

typedef struct pickle_object {
    pickle_kind kind;
    int64_t integer;
    double real;
    bytes module, text;
    const struct pickle_object *callee, *arguments, *state;
    LIST_OF(struct pickle_object *) items;
} pickle_object;

nnprobe_status pickle_parse(bytes source, arena *a, const pickle_object **out, nnprobe_error *err);

/* These accept NULL. */
const pickle_object *pickle_at(const pickle_object *sequence, size_t index);

static inline bool pickle_is(const pickle_object *object, pickle_kind kind)
{
    return object && object->kind == kind;
}

/* True for a call of the function with this name, in any module. */
bool pickle_calls(const pickle_object *object, const char *name);

#endif
