#include "base/name_map.h"

#include <string.h>
/* Names are so short that calling the shared library would take as long as hashing. */
#define XXH_INLINE_ALL
#include <xxhash.h>

/* Only the slots are visited at random, so they are kept small enough for the cache. */
struct name_map_slot {
    uint32_t hash;
    uint32_t place; /* Of the entry, from 1. It is 0 in a free slot. */
};

struct name_map_entry {
    const void *name;
    size_t length;
    int32_t number;
};

static size_t room_of(size_t capacity)
{
    return capacity / 3 * 2;
}

static struct name_map_slot *locate(const name_map *map, const void *name, size_t length,
                                    uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct name_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (slot->place == 0)
            return slot;
        const struct name_map_entry *entry = &map->entries[slot->place - 1];
        if (slot->hash == hash && entry->length == length &&
            (length == 0 || memcmp(entry->name, name, length) == 0))
            return slot;
    }
}

int32_t name_map_find(const name_map *map, const void *name, size_t length)
{
    if (map->count == 0)
        return -1;
    uint32_t place = locate(map, name, length, (uint32_t)XXH3_64bits(name, length))->place;
    return place ? map->entries[place - 1].number : -1;
}

void name_map_prefetch(const name_map *map, const void *name, size_t length)
{
    if (map->capacity > 0)
        __builtin_prefetch(&map->slots[(uint32_t)XXH3_64bits(name, length) & (map->capacity - 1)]);
}

bool name_map_reserve(name_map *map, arena *a, size_t count)
{
    if (count <= room_of(map->capacity))
        return true;
    if (count > INT32_MAX)
        return false;
    name_map larger = {.count = map->count, .capacity = 16};
    while (room_of(larger.capacity) < count)
        larger.capacity *= 2;
    larger.slots = ARENA_NEW(a, struct name_map_slot, larger.capacity);
    larger.entries = ARENA_NEW(a, struct name_map_entry, room_of(larger.capacity));
    if (!larger.slots || !larger.entries)
        return false;
    for (size_t i = 0; i < map->count; i++)
        larger.entries[i] = map->entries[i];
    for (size_t i = 0; i < map->capacity; i++) {
        size_t at = map->slots[i].hash;
        while (map->slots[i].place && larger.slots[at & (larger.capacity - 1)].place)
            at++;
        if (map->slots[i].place)
            larger.slots[at & (larger.capacity - 1)] = map->slots[i];
    }
    *map = larger;
    return true;
}

bool name_map_put(name_map *map, arena *a, const void *name, size_t length, int32_t number)
{
    if (!name_map_reserve(map, a, map->count + 1))
        return false;
    uint32_t hash = (uint32_t)XXH3_64bits(name, length);
    struct name_map_slot *slot = locate(map, name, length, hash);
    if (slot->place == 0)
        *slot = (struct name_map_slot){hash, (uint32_t)++map->count};
    map->entries[slot->place - 1] = (struct name_map_entry){name, length, number};
    return true;
}
