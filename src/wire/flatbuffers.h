/* A checked FlatBuffers reader.
 *
 * The first failure sticks in the reader, and every later read gives an absent field. Callers
 * read a whole table, then look at `status` once. */
#ifndef WIRE_FLATBUFFERS_H
#define WIRE_FLATBUFFERS_H

#include "base/bytes.h"
#include "wire/schema.h"

typedef struct fb_reader {
    bytes buffer;
    nnprobe_status status;
    nnprobe_error *err;
    /* Tables can be shared, so a small file can describe an enormous tree. This is how many more
     * bytes may be visited. */
    uint64_t budget;
} fb_reader;

/* An absent table is all zero, and all its fields are absent. */
typedef struct fb_table {
    uint64_t position;
    bytes slots;
} fb_table;

typedef struct fb_vector {
    bytes elements;
    uint64_t position;
    size_t count;
    schema_type type;
} fb_vector;

fb_reader fb_open(bytes buffer, nnprobe_error *err);
/* Takes from the budget, for bytes that the caller will walk. False once the reader has failed. */
bool fb_spend(fb_reader *r, uint64_t size);
fb_table fb_root(fb_reader *r);

static inline bool fb_present(fb_table table)
{
    return table.position != 0;
}

bool fb_has(fb_table table, uint32_t slot);
int64_t fb_integer(fb_reader *r, fb_table table, uint32_t slot, schema_type type, int64_t fallback);
double fb_real(fb_reader *r, fb_table table, uint32_t slot, schema_type type, double fallback);
fb_table fb_child(fb_reader *r, fb_table table, uint32_t slot);
bytes fb_string(fb_reader *r, fb_table table, uint32_t slot);
fb_vector fb_list(fb_reader *r, fb_table table, uint32_t slot, schema_type element);
/* A vector of bytes that the caller will not walk, such as weights. It costs no budget. */
bytes fb_blob(fb_reader *r, fb_table table, uint32_t slot);

/* For these, index < list.count. */
int64_t fb_integer_at(fb_vector list, size_t index);
double fb_real_at(fb_vector list, size_t index);
fb_table fb_child_at(fb_reader *r, fb_vector list, size_t index);
bytes fb_string_at(fb_reader *r, fb_vector list, size_t index);

#endif
