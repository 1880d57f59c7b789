#include "wire/gzip.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/numbers.h"

bool gzip_detect(bytes file)
{
    return bytes_has(file, 0, "\x1F\x8B\x08");
}

/* Sets *total to the unpacked size. What does not fit the buffer is only counted. */
static nnprobe_status run_stream(z_stream *z, bytes rest, uint8_t *buffer, size_t capacity,
                                 size_t *total, nnprobe_error *err)
{
    uint64_t allowance = unpack_allowance(rest.size);
    uint8_t spill[1 << 14];
    for (*total = 0; *total <= allowance;) {
        bool fits = *total < capacity;
        uInt room = fits ? (uInt)min_size(capacity - *total, UINT_MAX) : sizeof spill;
        uInt offered = (uInt)min_size(rest.size, UINT_MAX);
        z->next_in = rest.data;
        z->avail_in = offered;
        z->next_out = fits ? buffer + *total : spill;
        z->avail_out = room;
        int result = inflate(z, Z_NO_FLUSH);
        size_t used = offered - z->avail_in;
        bytes_slice(rest, used, rest.size - used, &rest);
        *total += room - z->avail_out;
        if (result == Z_STREAM_END && !gzip_detect(rest))
            return NNPROBE_OK;
        if (result == Z_STREAM_END)
            inflateReset(z);
        else if (result != Z_OK)
            return error_invalid(err, "the gzip file is %s",
                                 result == Z_BUF_ERROR ? "cut short" : "damaged");
    }
    return error_limit(err, "the gzip file unpacks to over %llu bytes; unpack it first",
                       (unsigned long long)allowance);
}

static nnprobe_status unpack_into(bytes file, arena *a, size_t capacity, bytes *out,
                                  nnprobe_error *err)
{
    enum { WITH_GZIP_HEADER = 16 };
    uint8_t *buffer = ARENA_NEW(a, uint8_t, capacity);
    z_stream z = {0};
    TRY_ALLOC(buffer && inflateInit2(&z, MAX_WBITS + WITH_GZIP_HEADER) == Z_OK, err);
    *out = (bytes){.data = buffer};
    nnprobe_status status = run_stream(&z, file, buffer, capacity, &out->size, err);
    inflateEnd(&z);
    return status;
}

nnprobe_status gzip_unpack(bytes file, arena *a, bytes *out, nnprobe_error *err)
{
    /* The trailer has the size, unless there are several members or over 4 GiB. */
    uint64_t guess;
    if (bytes_uint(file, file.size - 4, 4, &guess, err) != NNPROBE_OK ||
        guess > unpack_allowance(file.size))
        guess = 0;
    TRY(unpack_into(file, a, (size_t)guess, out, err));
    return out->size <= guess ? NNPROBE_OK : unpack_into(file, a, out->size, out, err);
}
