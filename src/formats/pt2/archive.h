/* Where a .pt2 archive keeps its programs and their weights, in each of its layouts. */
#ifndef FORMATS_PT2_ARCHIVE_H
#define FORMATS_PT2_ARCHIVE_H

#include "wire/zip_map.h"

typedef struct pt2_program {
    const char *name;
    size_t member; /* Its JSON. */
} pt2_program;

/* It may not move while it is open. A zeroed one may be closed. */
typedef struct pt2_archive {
    zip_map zip;
    uint64_t allowance;
    const char *root;              /* The top folder with its slash; "" in the flat layout. */
    LIST_OF(pt2_program) programs; /* At least one, the main one first. */
} pt2_archive;

nnprobe_status pt2_archive_open(pt2_archive *archive, bytes file, arena *a, nnprobe_error *err);
void pt2_archive_close(pt2_archive *archive);

/* The top folder of an archive that torch wrote, with its slash. NULL when out of memory. */
const char *torch_zip_root(const zip_map *zip);
/* Reads the member whose name is given like printf's. With `found`, a missing one is no error. */
nnprobe_status torch_zip_read(zip_map *zip, bytes *out, bool *found, nnprobe_error *err,
                              const char *format, ...) PRINTF_LIKE(5);

#endif
