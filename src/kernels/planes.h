/* With channels first, a depthwise layer or a pooling does little more than read its padded image.
 * So each thread pads one channel after another, in the same place in its cache. */
#ifndef KERNELS_PLANES_H
#define KERNELS_PLANES_H

#include "base/thread_pool.h"
#include "kernels/sliding.h"

typedef struct padded_planes {
    const sliding *sliding;
    const float *image; /* Not padded. */
    /* For `count` padded planes, and filled with the padding. NULL if there is none to add. */
    float *room;
    size_t count;
} padded_planes;

typedef void plane_task(const void *context, size_t plane, const float *padded);

/* How many planes are worth working on at once. */
size_t planes_at_once(const sliding *s, size_t threads);
void planes_visit(const padded_planes *p, thread_pool *pool, plane_task *task, const void *context);

#endif
