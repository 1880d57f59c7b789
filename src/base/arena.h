/* Many small allocations that are freed together. A zeroed arena is ready to use. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct arena {
    struct arena_block *head;
} arena;

/* All of these return zeroed memory, or NULL when there is none or the size overflows. */
void *arena_alloc(arena *a, size_t count, size_t size);
void *arena_copy(arena *a, const void *data, size_t count, size_t size);
char *arena_string(arena *a, const void *characters, size_t length);
char *arena_format(arena *a, const char *format, ...) PRINTF_LIKE(2);
char *arena_vformat(arena *a, const char *format, va_list args);
void arena_free(arena *a);

#define ARENA_NEW(a, type, count) ((type *)arena_alloc(a, count, sizeof(type)))

/* A growing array in an arena. Growth moves the items. */
#define LIST_OF(type)           \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

bool arena_reserve(arena *a, void *items_address, size_t count, size_t *capacity, size_t size);

/* Appends a zeroed item and gives its address, or NULL. */
#define LIST_ADD(a, list)                                                                      \
    (arena_reserve(a, &(list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items) \
         ? &(list)->items[(list)->count++]                                                     \
         : NULL)

/* Appends `item`; false when out of memory. */
#define LIST_PUSH(a, list, item)                                                                  \
    (arena_reserve(a, &(list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items) && \
     ((list)->items[(list)->count++] = (item), true))

#endif
