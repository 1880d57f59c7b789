/* How long jobs say how far they are, and learn that they should stop. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct progress {
    bool (*update)(void *context, size_t done, size_t total); /* False cancels. May be NULL. */
    void *context;
} progress;

/* `p` may be NULL. */
static inline nnprobe_status progress_report(const progress *p, size_t done, size_t total,
                                             nnprobe_error *err)
{
    if (p && p->update && !p->update(p->context, done, total))
        return error_set(err, NNPROBE_ERROR_CANCELLED, "cancelled");
    return NNPROBE_OK;
}

#endif
