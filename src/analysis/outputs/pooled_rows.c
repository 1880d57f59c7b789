#include "analysis/outputs/pooled_rows.h"

#include <math.h>

#include "base/numbers.h"
#include "kernels/convert.h"

void pooled_cosines_add(pooled_cosines *c, const float *expected, const float *actual,
                        size_t length, size_t width, const uint8_t *is_excluded)
{
    double product = 0, wanted_energy = 0, got_energy = 0;
    for (size_t first = 0; first < width; first += BLOCK) {
        size_t count = min_size(BLOCK, width - first);
        double wanted[BLOCK] = {0}, got[BLOCK] = {0};
        for (size_t row = 0; row < length; row++) {
            if (is_excluded && is_excluded[row])
                continue;
            loops_for_cpu()->add_to_totals(expected + row * width + first, wanted, count);
            loops_for_cpu()->add_to_totals(actual + row * width + first, got, count);
        }
        for (size_t i = 0; i < count; i++) {
            product += wanted[i] * got[i];
            wanted_energy += square(wanted[i]);
            got_energy += square(got[i]);
        }
    }
    if (!isfinite(wanted_energy) || wanted_energy == 0)
        return;
    /* A vector without a direction is like no other. */
    double cosine = product / sqrt(wanted_energy * got_energy);
    cosine = isnan(cosine) ? 0 : fmax(-1, fmin(cosine, 1));
    pooled_cosines_merge(c, &(pooled_cosines){1, cosine, cosine});
}

void pooled_cosines_merge(pooled_cosines *c, const pooled_cosines *more)
{
    if (more->count == 0)
        return;
    c->least = c->count > 0 ? fmin(c->least, more->least) : more->least;
    c->count += more->count;
    c->sum += more->sum;
}
