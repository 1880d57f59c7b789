#include "kernels/storing.h"

#include "base/numbers.h"
#include "kernels/loops.h"
#include "kernels/parallel.h"

typedef struct storing_job {
    const storing *given;
    storing_sums parts[MOST_PARTS];
} storing_job;

static void merge(storing_sums *sums, const storing_sums *more)
{
    error_sums_merge(&sums->stored, &more->stored);
    error_sums_merge(&sums->other, &more->other);
    sums->clipped.count += more->clipped.count;
    sums->clipped.error += more->clipped.error;
}

static storing_sums measure_stored_piece(const storing *s, size_t first, size_t count)
{
    const float *expected = s->expected + first;
    real_array stored = real_array_from(&s->stored, first);
    storing_sums found = {0};
    if (s->quantizes)
        loops_for_cpu()->quantize_to_bytes(
            expected, &(byte_grid){stored.scale, stored.zero, stored.type == DTYPE_INT8},
            (uint8_t *)stored.data, count);
    if (s->other.data) {
        real_array other = real_array_from(&s->other, first);
        error_sums_add_reals(&found.other, expected, &other, count);
    }
    const error_sums *known = &found.other;
    if (stored.type == DTYPE_FLOAT32 && stored.data == expected && known->count == count)
        found.stored = (error_sums){count, .signal = known->signal, .actual = known->signal,
                                    .low = known->low, .high = known->high};
    else
        error_sums_add_reals(&found.stored, expected, &stored, count);
    if (s->has_bounds &&
        (found.stored.count < count || found.stored.low < s->low || found.stored.high > s->high))
        clipping_add(&found.clipped, expected, count, s->low, s->high);
    return found;
}

static void measure_part(void *context, size_t part, size_t first, size_t end)
{
    storing_job *job = context;
    storing_sums sums = {0};
    for (; first < end; first += ERROR_PIECE) {
        storing_sums piece =
            measure_stored_piece(job->given, first, min_size(ERROR_PIECE, end - first));
        merge(&sums, &piece);
    }
    job->parts[part] = sums;
}

storing_sums store_and_measure(const storing *given, thread_pool *pool)
{
    storing_job job;
    job.given = given;
    parallel_parts(pool, given->count, ERROR_PIECE, measure_part, &job);
    for (size_t i = 1; i < parallel_part_count(given->count); i++)
        merge(&job.parts[0], &job.parts[i]);
    return job.parts[0];
}
