#include "wire/zip.h"

#include <errno.h>
#include <stdlib.h>
#include <zip.h>

bool zip_archive_detect(bytes file)
{
    return bytes_has(file, 0, "PK\x03\x04") || bytes_has(file, 0, "PK\x05\x06");
}

static nnprobe_status open_with(const char *path, int flags, zip_archive **out, nnprobe_error *err)
{
    int code = 0;
    *out = zip_open(path, flags, &code);
    if (*out)
        return NNPROBE_OK;
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    error_format(err, "%s",
                 code == ZIP_ER_NOZIP ? "the zip archive is cut short or damaged"
                                      : zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return NNPROBE_ERROR_IO;
}

nnprobe_status zip_archive_open(const char *path, zip_archive **out, nnprobe_error *err)
{
    return open_with(path, ZIP_RDONLY, out, err);
}

void zip_archive_close(zip_archive *archive)
{
    if (archive)
        zip_discard(archive);
}

size_t zip_archive_count(zip_archive *archive)
{
    return (size_t)zip_get_num_entries(archive, 0);
}

nnprobe_status zip_archive_member(zip_archive *archive, size_t index, zip_member *out,
                                  nnprobe_error *err)
{
    /* Deflate cannot shrink data further than this. */
    enum { BEST_RATIO = 1032 };
    zip_stat_t status;
    if (zip_stat_index(archive, index, 0, &status) != 0)
        return error_invalid(err, "%s", zip_strerror(archive));
    if (status.size / BEST_RATIO > status.comp_size)
        return error_limit(err, "\"%s\" claims to unpack from %llu to %llu bytes", status.name,
                           (unsigned long long)status.comp_size, (unsigned long long)status.size);
    *out = (zip_member){status.name, status.size, status.comp_method == ZIP_CM_STORE};
    return NNPROBE_OK;
}

nnprobe_status zip_stream_open(zip_archive *archive, size_t index, zip_stream **out,
                               nnprobe_error *err)
{
    *out = zip_fopen_index(archive, index, 0);
    return *out ? NNPROBE_OK : error_invalid(err, "%s", zip_strerror(archive));
}

nnprobe_status zip_stream_read(zip_stream *stream, void *buffer, size_t size, nnprobe_error *err)
{
    for (size_t done = 0; done < size;) {
        zip_int64_t count = zip_fread(stream, (char *)buffer + done, size - done);
        if (count < 0)
            return error_invalid(err, "%s", zip_file_strerror(stream));
        if (count == 0)
            return error_invalid(err, "the data ends %zu bytes early", size - done);
        done += (size_t)count;
    }
    return NNPROBE_OK;
}

nnprobe_status zip_stream_verify(zip_stream *stream, nnprobe_error *err)
{
    /* libzip compares checksums when a read meets the end. */
    char beyond;
    if (zip_fread(stream, &beyond, 1) < 0)
        return error_invalid(err, "the data is damaged (%s)", zip_file_strerror(stream));
    return NNPROBE_OK;
}

void zip_stream_close(zip_stream *stream)
{
    if (stream)
        zip_fclose(stream);
}

typedef struct member_source {
    const zip_new_member *member;
    uint64_t offset;
    zip_error_t error;
} member_source;

static zip_int64_t serve_member(void *context, void *data, zip_uint64_t size,
                                zip_source_cmd_t command)
{
    member_source *source = context;
    const zip_new_member *member = source->member;
    switch (command) {
    case ZIP_SOURCE_OPEN: source->offset = 0; return 0;
    case ZIP_SOURCE_READ: {
        if (source->offset == member->size)
            return 0;
        int64_t count = member->read(member->context, source->offset, data, size);
        if (count < 0)
            zip_error_set(&source->error, ZIP_ER_READ, errno);
        else
            source->offset += (uint64_t)count;
        return count;
    }
    case ZIP_SOURCE_STAT: {
        zip_stat_t *status = data;
        zip_stat_init(status);
        status->size = member->size;
        status->valid = ZIP_STAT_SIZE;
        return sizeof *status;
    }
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&source->error, data, size);
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    default: return 0;
    }
}

static bool add_member(zip_archive *archive, member_source *state)
{
    zip_source_t *source = zip_source_function(archive, serve_member, state);
    zip_int64_t index = source ? zip_file_add(archive, state->member->name, source, 0) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    return zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0;
}

nnprobe_status zip_archive_write(const char *path, const zip_new_member *members, size_t count,
                                 const char *comment, nnprobe_error *err)
{
    zip_archive *archive;
    TRY_AT(open_with(path, ZIP_CREATE | ZIP_TRUNCATE, &archive, err), err, "%s: cannot write",
           path);
    member_source *sources = calloc(count + 1, sizeof *sources);
    bool added =
        sources &&
        (!comment || zip_set_archive_comment(archive, comment, (zip_uint16_t)strlen(comment)) == 0);
    for (size_t i = 0; i < count && added; i++) {
        sources[i].member = &members[i];
        added = add_member(archive, &sources[i]);
    }
    nnprobe_status status = NNPROBE_OK;
    if (!added || zip_close(archive) != 0) {
        status = error_set(err, NNPROBE_ERROR_IO, "%s: cannot write: %s", path,
                           sources ? zip_strerror(archive) : "out of memory");
        zip_discard(archive);
    }
    free(sources);
    return status;
}
