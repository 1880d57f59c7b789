#include "kernels/error_sums.h"

#include <math.h>

#include "base/numbers.h"
#include "kernels/cpu.h"
#include "kernels/error_loops.h"

/* Short enough that sums in float keep six digits. */
enum { BLOCK = 1024 };

void error_sums_merge(error_sums *sums, const error_sums *more)
{
    sums->mismatches += more->mismatches;
    if (more->count == 0)
        return;
    sums->low = sums->count ? fmin(sums->low, more->low) : more->low;
    sums->high = sums->count ? fmax(sums->high, more->high) : more->high;
    sums->count += more->count;
    sums->signal += more->signal;
    sums->actual += more->actual;
    sums->error += more->error;
    sums->peak_error = fmax(sums->peak_error, more->peak_error);
}

static bool is_extreme(float x)
{
    return !(fabsf(x) < 1e30F);
}

/* Attention masks say "never" with -inf, the lowest float, or -10000 when converted to float16. */
static bool are_alike_extremes(float a, float b)
{
    const float masked = -1e4F;
    if (isnan(a) || isnan(b))
        return isnan(a) && isnan(b);
    return (a <= masked && b <= masked) || (a > 0 && b > 0 && is_extreme(a) && is_extreme(b));
}

static void add_one_by_one(error_sums *sums, const float *expected, const float *actual,
                           size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float x = expected[i], y = actual[i];
        if (is_extreme(x) || is_extreme(y)) {
            sums->mismatches += !are_alike_extremes(x, y);
            continue;
        }
        double distance = fabs((double)y - x);
        error_sums one = {1, 0, square(x), square(y), square(distance), distance, x, x};
        error_sums_merge(sums, &one);
    }
}

void error_sums_add(error_sums *sums, const float *expected, const float *actual, size_t count)
{
    const error_loops loops = CPU_CHOOSE(error_loops);
    size_t whole = count - count % ERROR_LANES;
    for (size_t i = 0; i < whole; i += BLOCK) {
        size_t length = min_size(BLOCK, whole - i);
        error_sums block = loops.sum_block(expected + i, actual + i, length);
        /* Squares overflow float from 1e19, and vanish below 1e-19. */
        bool vanished = block.peak_error > 0 && block.peak_error < 1e-15;
        if (isfinite(block.signal + block.actual + block.error) && !vanished)
            error_sums_merge(sums, &block);
        else
            add_one_by_one(sums, expected + i, actual + i, length);
    }
    add_one_by_one(sums, expected + whole, actual + whole, count - whole);
}

size_t clamp_and_count(const float *in, size_t count, float low, float high, float *out)
{
    return CPU_CHOOSE(error_loops).clamp(in, count, low, high, out);
}

void channel_energy_add(const float *a, const float *b, channel_split split, double *energies)
{
    CPU_CHOOSE(error_loops).channel_energy(a, b, split, energies);
}
