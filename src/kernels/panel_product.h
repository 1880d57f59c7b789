/* The matrix product at the heart of a convolution, of any number type. Windows are read where they
 * lie in the image, through a table of offsets. Filters are packed in panels of TILE_COLUMNS, as
 * [group][panel][step][column], and the last panel of a group is filled up with zeros. */
#ifndef KERNELS_PANEL_PRODUCT_H
#define KERNELS_PANEL_PRODUCT_H

#include "base/numbers.h"
#include "base/thread_pool.h"
#include "kernels/sliding.h"
#include "kernels/sum_finish.h"

static inline size_t panels_for(size_t filters)
{
    return round_up(filters, TILE_COLUMNS) / TILE_COLUMNS;
}

typedef struct panel_product {
    strip_loop *multiply;
    bool takes_twins;
    const sliding *sliding;
    size_t batch, groups, outputs; /* `outputs` is per group. */
    const void *image;
    size_t element_size;
    size_t image_stride, group_stride; /* In elements. */
    const size_t *offsets;             /* Of each step's cell from a window's start, in bytes. */
    size_t depth;                      /* The number of steps. */
    const void *panels;
    const void *bias; /* Of sums. May be NULL. */
    float_bounds bounds;
    layer_result result;
} panel_product;

/* For a result that is not empty. */
nnprobe_status multiply_panels(const panel_product *p, thread_pool *pool, nnprobe_error *err);

#endif
