/* What a layer does to its int32 sums while they are still in the cache. */
#ifndef KERNELS_SUM_FINISH_H
#define KERNELS_SUM_FINISH_H

#include "kernels/fixed_point.h"
#include "kernels/layer_loops.h"

/* Either of the two is set. */
typedef struct sum_finish {
    byte_rescaling bytes;
    const float *scales, *offsets; /* By channel: to sum * scale + offset. */
} sum_finish;

/* Of an element of the result. `f` may be NULL. */
static inline size_t finished_size(const sum_finish *f, size_t sum_size)
{
    return f && f->bytes.panels ? 1 : sum_size;
}

/* Enters a channel's multiplier. False if the panels cannot give rescale_integer's results for it,
 * as with factors of a half or more. */
bool rescale_panels_set(rescale_panel *panels, size_t channel, rescaling how, fixed_multiplier m);

/* For columns from `channel`, which for bytes is a multiple of TILE_COLUMNS. */
void finish_sums(const layer_loops *cpu, const sum_finish *f, size_t channel,
                 const sum_rows *block);

/* Where a layer's results go. */
typedef struct layer_result {
    void *data;
    size_t channels, positions; /* Of one image. */
    bool channels_first;
    size_t sum_size;
    const sum_finish *finish; /* May be NULL. To bytes only with one group, and channels last. */
} layer_result;

/* Rows of TILE_COLUMNS sums, for neighbouring positions. Those run on from image to image, but with
 * channels first these lie in one. */
typedef struct panel_sums {
    char *sums;
    size_t position, positions, channel, columns;
} panel_sums;

/* Finishes the sums, perhaps in place, and moves them to the result. */
void deliver_panel(const layer_loops *cpu, const layer_result *to, const panel_sums *from);

#endif
