/* A growing string. A zeroed one is empty. After a failed allocation it ignores what is added
 * and keeps `failed` set, so that callers check once, at the end. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"

typedef struct text {
    char *data;
    size_t length, capacity;
    bool failed;
} text;

void text_append(text *t, const char *characters, size_t length);
void text_add(text *t, const char *format, ...) PRINTF_LIKE(2);
void text_repeat(text *t, const char *piece, size_t times);
/* Adds `separator` unless the text is empty. */
void text_separate(text *t, const char *separator);
const char *text_string(const text *t);
void text_clear(text *t);
void text_free(text *t);
/* Moves the string into the arena and frees the text. NULL when out of memory. */
const char *text_finish(text *t, arena *a);

/* The length of the UTF-8 character at `s`, or 0 if the bytes there are not one. */
size_t utf8_character_length(const char *s);
size_t utf8_width(const char *s);
/* Replaces control characters and broken UTF-8 by '?', in place. */
void text_make_printable(char *s);

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

#endif
