/* Sums of a layer's integer weights, which bound what its accumulators can reach. */
#ifndef ANALYSIS_QUANT_CHANNEL_SUMS_H
#define ANALYSIS_QUANT_CHANNEL_SUMS_H

#include "analysis/quant/scale_map.h"

typedef struct channel_sums {
    int least, most; /* As stored. */
    size_t count;    /* Of output channels; 0 where no sums were taken. */
    /* Per channel: of the weights above their zero point, and of those below it. */
    int64_t *positive, *negative;
} channel_sums;

/* False unless the weights are constants of one byte or less. `out` must be freed either way.
 * Sums are left out where byte products could not pass `headroom`, or the channels are not known.
 */
bool channel_sums_of(const scale_map *map, const scaled_layer *layer, double headroom,
                     channel_sums *out);
void channel_sums_free(channel_sums *sums);

#endif
