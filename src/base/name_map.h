/* A hash table from names to numbers, kept in an arena. A zeroed one is empty. */
#ifndef BASE_NAME_MAP_H
#define BASE_NAME_MAP_H

#include <stdint.h>

#include "base/arena.h"

typedef struct name_map {
    struct name_map_slot *slots;
    struct name_map_entry *entries; /* In the order in which they came. */
    size_t count, capacity;
} name_map;

/* The number stored under the name, or -1. */
int32_t name_map_find(const name_map *map, const void *name, size_t length);
/* Starts to fetch what finding the name will read. In a large map, that is most of the time. */
void name_map_prefetch(const name_map *map, const void *name, size_t length);
/* Borrows the name, and replaces an earlier number. False when out of memory. */
bool name_map_put(name_map *map, arena *a, const void *name, size_t length, int32_t number);
/* Makes room for `count` names in all. */
bool name_map_reserve(name_map *map, arena *a, size_t count);

#endif
