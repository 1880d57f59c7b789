#include "wire/zip_map.h"

#include <zip.h>

#include "base/numbers.h"

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    zip_map *map = context;
    zip_error_t error = {.zip_err = ZIP_ER_INCONS};
    switch (command) {
    case ZIP_SOURCE_OPEN: map->position = 0; return 0;
    case ZIP_SOURCE_READ: {
        size_t count = min_size(size, map->file.size - map->position);
        if (count > 0)
            memcpy(data, map->file.data + map->position, count);
        map->position += count;
        return (zip_int64_t)count;
    }
    case ZIP_SOURCE_SEEK: {
        zip_int64_t target =
            zip_source_seek_compute_offset(map->position, map->file.size, data, size, &error);
        if (target < 0)
            return -1;
        map->position = (uint64_t)target;
        return 0;
    }
    case ZIP_SOURCE_TELL: return (zip_int64_t)map->position;
    case ZIP_SOURCE_STAT: {
        zip_stat_t *status = data;
        status->size = map->file.size;
        status->valid |= ZIP_STAT_SIZE;
        return sizeof *status;
    }
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&error, data, size);
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    default: return 0;
    }
}

nnprobe_status zip_map_open(zip_map *map, bytes file, arena *a, uint64_t *allowance,
                            nnprobe_error *err)
{
    *map = (zip_map){.file = file, .arena = a, .allowance = allowance};
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *source = zip_source_function_create(serve, map, &cause);
    map->archive = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    zip_error_fini(&cause);
    if (map->archive)
        return NNPROBE_OK;
    zip_source_free(source);
    return error_invalid(err, "the zip archive is cut short or damaged");
}

void zip_map_close(zip_map *map)
{
    zip_archive_close(map->archive);
    map->archive = NULL;
}

int64_t zip_map_find(const zip_map *map, const char *name)
{
    return zip_name_locate(map->archive, name, 0);
}

static nnprobe_status read_member(zip_map *map, const zip_member *member, zip_stream *stream,
                                  bytes *out, nnprobe_error *err)
{
    if (member->is_stored) {
        /* libzip does not tell where the data starts, but reading its first byte shows it. */
        uint8_t first;
        TRY(zip_stream_read(stream, &first, 1, err));
        return bytes_range(map->file, map->position - 1, member->size, out, err);
    }
    if (member->size > *map->allowance)
        return error_limit(err, "the archive unpacks to too many bytes; store it uncompressed");
    *map->allowance -= member->size;
    uint8_t *buffer = ARENA_NEW(map->arena, uint8_t, member->size);
    TRY_ALLOC(buffer, err);
    TRY(zip_stream_read(stream, buffer, member->size, err));
    *out = (bytes){buffer, member->size, 0};
    return zip_stream_verify(stream, err);
}

nnprobe_status zip_map_read(zip_map *map, size_t index, bytes *out, nnprobe_error *err)
{
    zip_member member;
    zip_stream *stream;
    *out = (bytes){0};
    TRY(zip_archive_member(map->archive, index, &member, err));
    if (member.size == 0)
        return NNPROBE_OK;
    TRY_AT(zip_stream_open(map->archive, index, &stream, err), err, "%s", member.name);
    nnprobe_status status = read_member(map, &member, stream, out, err);
    zip_stream_close(stream);
    return status == NNPROBE_OK ? status : error_wrap(err, status, "%s", member.name);
}
