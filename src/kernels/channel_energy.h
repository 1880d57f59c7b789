/* Sums of squares, channel by channel. */
#ifndef KERNELS_CHANNEL_ENERGY_H
#define KERNELS_CHANNEL_ENERGY_H

#include "kernels/error_sums.h"

/* An array seen as [outer, channels, inner]. */
typedef struct channel_split {
    size_t outer, channels, inner;
} channel_split;

/* Adds each channel's sum of squares of a - b to `energies`; `b` may be NULL. */
void channel_energy_add(const float *a, const float *b, channel_split split, double *energies);
/* The same for `count` elements from `first`, which is where `a` and `b` point. */
void channel_energy_add_part(const float *a, const float *b, channel_split split, size_t first,
                             size_t count, double *energies);
/* Faster, for the differences that measure_piece has accepted. */
void channel_energy_add_piece(const float *differences, channel_split split, size_t first,
                              size_t count, double *energies);
/* A length of up to ERROR_PIECE that suits it. */
size_t channel_piece_length(channel_split split);

/* Adds each channel's sum of squares, and gives the count, signal and range of all the values. */
error_sums channel_energy_of_reals(const real_array *values, channel_split split, double *energies);

#endif
