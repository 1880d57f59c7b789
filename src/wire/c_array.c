#include "wire/c_array.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/numbers.h"

/* The place after the next `closing`, or the end. */
static size_t skip_past(bytes source, size_t at, const char *closing)
{
    while (at < source.size && !bytes_has(source, at, closing))
        at++;
    return min_size(at + strlen(closing), source.size);
}

static size_t skip_blanks(bytes source, size_t at)
{
    while (at < source.size) {
        if (isspace(source.data[at]))
            at++;
        else if (bytes_has(source, at, "//"))
            at = skip_past(source, at, "\n");
        else if (bytes_has(source, at, "/*"))
            at = skip_past(source, at + 2, "*/");
        else
            break;
    }
    return at;
}

static bool read_byte(bytes source, size_t *at, uint8_t *out)
{
    char word[16] = {0}, *end;
    for (size_t i = 0; *at < source.size && i < sizeof word - 1; i++) {
        if (!isalnum(source.data[*at]) && source.data[*at] != '-')
            break;
        word[i] = (char)source.data[(*at)++];
    }
    long number = strtol(word, &end, 0);
    *out = (uint8_t)number;
    return end != word && end[strspn(end, "uU")] == '\0' && number >= INT8_MIN &&
           number <= UINT8_MAX;
}

/* Moves *at over a list of bytes, and gives their count. `out` may be NULL. */
static size_t read_list(bytes source, size_t *at, uint8_t *out)
{
    for (size_t count = 0;;) {
        uint8_t byte;
        *at = skip_blanks(source, *at);
        if (!read_byte(source, at, &byte))
            return count;
        if (out)
            out[count] = byte;
        count++;
        *at = skip_blanks(source, *at);
        if (!bytes_has(source, *at, ","))
            return count;
        ++*at;
    }
}

typedef struct byte_list {
    size_t start, end, count;
} byte_list;

/* Stops at the first list of `enough` bytes. */
static byte_list longest_list(bytes source, size_t enough)
{
    byte_list best = {0};
    for (size_t at = 0; at < source.size && best.count < enough; at = skip_blanks(source, at)) {
        /* Reading from a pipe, xxd writes the numbers alone. */
        bool opens = source.data[at] == '{';
        if (!opens && at++ > 0)
            continue;
        byte_list list = {.start = opens ? at + 1 : 0};
        list.end = list.start;
        list.count = read_list(source, &list.end, NULL);
        at = max_size(at, list.end);
        if (list.count > best.count)
            best = list;
    }
    return best;
}

bool c_array_detect(bytes source)
{
    enum { FEWEST_BYTES = 16, LONGEST_PREAMBLE = 1 << 16 };
    source.size = min_size(source.size, LONGEST_PREAMBLE);
    if (source.size == 0 || memchr(source.data, 0, source.size))
        return false;
    byte_list list = longest_list(source, FEWEST_BYTES);
    /* Without braces, only hexadecimal tells it from a table of comma-separated numbers. */
    return list.count >= FEWEST_BYTES &&
           (list.start > 0 || bytes_has(source, skip_blanks(source, 0), "0x"));
}

nnprobe_status c_array_unpack(bytes source, arena *a, bytes *out, nnprobe_error *err)
{
    byte_list list = longest_list(source, SIZE_MAX);
    if (list.start > 0 ? !bytes_has(source, list.end, "}") : list.end < source.size)
        return error_invalid(err, "the C array is cut short or damaged at offset %zu", list.end);
    uint8_t *buffer = ARENA_NEW(a, uint8_t, list.count);
    TRY_ALLOC(buffer, err);
    *out = (bytes){buffer, read_list(source, &list.start, buffer), 0};
    return NNPROBE_OK;
}
