#include "base/name_map.h"

#include <string.h>
#include <xxhash.h>

struct name_map_entry {
    const void *name; /* NULL in a free entry. */
    size_t length;
    uint32_t hash;
    int32_t number;
};

static struct name_map_entry *locate(const name_map *map, const void *name, size_t length,
                                     uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct name_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->name || (entry->hash == hash && entry->length == length &&
                             (length == 0 || memcmp(entry->name, name, length) == 0)))
            return entry;
    }
}

int32_t name_map_find(const name_map *map, const void *name, size_t length)
{
    if (map->count == 0)
        return -1;
    struct name_map_entry *entry = locate(map, name, length, (uint32_t)XXH3_64bits(name, length));
    return entry->name ? entry->number : -1;
}

bool name_map_reserve(name_map *map, arena *a, size_t count)
{
    if (count + count / 2 < map->capacity)
        return true;
    name_map larger = {.count = map->count, .capacity = 16};
    while (larger.capacity <= count + count / 2)
        larger.capacity *= 2;
    larger.entries = ARENA_NEW(a, struct name_map_entry, larger.capacity);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        const struct name_map_entry *entry = &map->entries[i];
        if (entry->name)
            *locate(&larger, entry->name, entry->length, entry->hash) = *entry;
    }
    *map = larger;
    return true;
}

bool name_map_put(name_map *map, arena *a, const void *name, size_t length, int32_t number)
{
    if (!name_map_reserve(map, a, map->count + 1))
        return false;
    uint32_t hash = (uint32_t)XXH3_64bits(name, length);
    struct name_map_entry *entry = locate(map, name, length, hash);
    map->count += !entry->name;
    *entry = (struct name_map_entry){name ? name : "", length, hash, number};
    return true;
}
