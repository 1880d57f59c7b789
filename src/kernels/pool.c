#include "kernels/pool.h"

#include <math.h>

#include "base/numbers.h"
#include "kernels/convert.h"
#include "kernels/parallel.h"

typedef struct pool_job {
    const pooling *pooling;
    const loops *cpu;
} pool_job;

/* How many of the window's taps lie before cell `limit`. */
static size_t taps_before(const sliding_axis *axis, size_t start, size_t limit)
{
    return limit <= start ? 0 : min_size((limit - start - 1) / axis->dilation + 1, axis->size);
}

static double divisor(const pooling *p, size_t position)
{
    size_t count = 1;
    for (int i = WIDTH; i >= DEPTH; i--) {
        const sliding_axis *axis = &p->sliding->axes[i];
        size_t start = position % axis->output * axis->stride;
        count *= taps_before(axis, start, p->counted[i].end) -
                 taps_before(axis, start, p->counted[i].first);
        position /= axis->output;
    }
    return (double)max_size(count, 1);
}

static void fold_tap(const pooling *p, size_t at, double *results, size_t count)
{
    const float *floats = p->image;
    const double *doubles = p->image;
    if (!p->averages)
        for (size_t c = 0; c < count; c++)
            results[c] = binary_of_reals(BINARY_MAXIMUM, results[c], doubles[at + c]);
    else if (p->dtype == DTYPE_FLOAT32)
        for (size_t c = 0; c < count; c++)
            results[c] += floats[at + c];
    else
        for (size_t c = 0; c < count; c++)
            results[c] += doubles[at + c];
}

static void pool_positions(const void *context, size_t first, size_t end)
{
    const pool_job *job = context;
    const pooling *p = job->pooling;
    const sliding *s = p->sliding;
    double results[BLOCK];
    for (size_t position = first; position < end; position++) {
        size_t corner = sliding_offset(s, position);
        double cells = divisor(p, position);
        for (size_t channel = 0; channel < s->channels; channel += BLOCK) {
            size_t count = min_size(BLOCK, s->channels - channel);
            for (size_t c = 0; c < count; c++)
                results[c] = p->averages ? 0 : -INFINITY;
            for (size_t t = 0; t < s->taps; t++)
                fold_tap(p, corner + s->tap_offsets[t] + channel, results, count);
            for (size_t c = 0; p->averages && c < count; c++)
                results[c] = p->rounds ? round(results[c] / cells) : results[c] / cells;
            size_t at = (position * s->channels + channel) * dtype_size(p->dtype);
            convert(job->cpu, DTYPE_FLOAT64, results, p->dtype, (char *)p->out + at, count);
        }
    }
}

static void maximum_rows(const void *context, size_t first, size_t end)
{
    const pool_job *job = context;
    const pooling *p = job->pooling;
    window_row row = sliding_row(p->sliding);
    for (size_t r = first; r < end; r++)
        job->cpu->window_maximum(
            &row, (const float *)p->image + sliding_offset(p->sliding, r * row.width),
            (float *)p->out + r * row.width * row.channels);
}

void pool_windows(const pooling *p, thread_pool *pool)
{
    const sliding *s = p->sliding;
    pool_job job = {p, loops_for_cpu()};
    size_t work = s->channels * s->taps;
    if (!p->averages && p->dtype == DTYPE_FLOAT32)
        parallel_ranges(pool, sliding_row_count(s), s->axes[WIDTH].output * work, maximum_rows,
                        &job);
    else
        parallel_ranges(pool, s->images * s->positions, work, pool_positions, &job);
}

static void maximum_of_plane(const void *context, size_t plane, const float *padded)
{
    const pooling *p = context;
    const sliding *s = p->sliding;
    window_row row = sliding_row(s);
    float *out = (float *)p->out + plane * s->positions;
    for (size_t z = 0; z < s->axes[DEPTH].output; z++)
        for (size_t y = 0; y < s->axes[HEIGHT].output; y++, out += row.width)
            loops_for_cpu()->window_maximum(&row, padded + sliding_row_offset(s, z, y), out);
}

void pool_largest_in_planes(const padded_planes *planes, float *out, thread_pool *pool)
{
    planes_visit(planes, pool, maximum_of_plane,
                 &(pooling){.sliding = planes->sliding, .out = out});
}
