/* A zip archive that is already in memory. Stored members are used where they lie. */
#ifndef WIRE_ZIP_MAP_H
#define WIRE_ZIP_MAP_H

#include "base/arena.h"
#include "wire/zip.h"

/* It may not move while it is open. A zeroed one may be closed. */
typedef struct zip_map {
    zip_archive *archive; /* For zip_archive_count and zip_archive_member. */
    bytes file;
    uint64_t position;   /* Of libzip's next read. */
    arena *arena;        /* Receives the members that have to be unpacked. */
    uint64_t *allowance; /* How many more bytes may be unpacked; nested archives share it. */
} zip_map;

nnprobe_status zip_map_open(zip_map *map, bytes file, arena *a, uint64_t *allowance,
                            nnprobe_error *err);
void zip_map_close(zip_map *map);
/* The index of the member with this name, or -1. */
int64_t zip_map_find(const zip_map *map, const char *name);
/* The bytes outlive the map. */
nnprobe_status zip_map_read(zip_map *map, size_t index, bytes *out, nnprobe_error *err);

#endif
