#include "kernels/error_sums.h"

#include "base/numbers.h"
#include "kernels/cpu.h"
#include "kernels/error_loops.h"
#include "kernels/loops.h"
#include "kernels/parallel.h"

void error_sums_merge(error_sums *sums, const error_sums *more)
{
    sums->mismatches += more->mismatches;
    if (more->count == 0)
        return;
    sums->low = sums->count && sums->low < more->low ? sums->low : more->low;
    sums->high = sums->count && sums->high > more->high ? sums->high : more->high;
    sums->count += more->count;
    sums->signal += more->signal;
    sums->actual += more->actual;
    sums->error += more->error;
    sums->peak_error = max_real(sums->peak_error, more->peak_error);
}

static bool are_alike_extremes(float a, float b)
{
    if (isnan(a) || isnan(b))
        return isnan(a) && isnan(b);
    return (is_masked(a) && is_masked(b)) || (a > 0 && b > 0 && is_extreme(a) && is_extreme(b));
}

static error_sums sum_one_by_one(const float *expected, const real_array *actual, size_t count)
{
    error_sums found = {.low = INFINITY, .high = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        float x = expected[i], y = real_array_at(actual, i);
        if (is_extreme(x) || is_extreme(y)) {
            found.mismatches += !are_alike_extremes(x, y);
            continue;
        }
        double distance = fabs((double)y - x);
        found.count++;
        found.signal += square(x);
        found.actual += square(y);
        found.error += square(distance);
        found.peak_error = found.peak_error > distance ? found.peak_error : distance;
        found.low = found.low < x ? found.low : x;
        found.high = found.high > x ? found.high : x;
    }
    return found;
}

bool measure_piece(const float *expected, const real_array *actual, size_t count,
                   float *differences, piece_errors *out)
{
    CPU_CHOOSE_WIDEST(error_loops).sum_piece(expected, actual, count, differences, out);
    /* Squares overflow float from 1e19, and vanish below 1e-19. */
    const error_sums *s = &out->sums;
    bool vanished = s->peak_error > 0 && s->peak_error < 1e-15;
    bool is_plain = isfinite(s->signal + s->actual + s->error) && !vanished;
    if (!is_plain)
        out->sums = sum_one_by_one(expected, actual, count);
    return is_plain;
}

static error_sums sums_of_piece(const float *expected, const real_array *actual, size_t count)
{
    piece_errors piece;
    measure_piece(expected, actual, count, NULL, &piece);
    return piece.sums;
}

void error_sums_add_reals(error_sums *sums, const float *expected, const real_array *actual,
                          size_t count)
{
    for (size_t first = 0; first < count; first += ERROR_PIECE) {
        real_array rest = real_array_from(actual, first);
        error_sums piece =
            sums_of_piece(expected + first, &rest, min_size(ERROR_PIECE, count - first));
        error_sums_merge(sums, &piece);
    }
}

void error_sums_add(error_sums *sums, const float *expected, const float *actual, size_t count)
{
    error_sums_add_reals(sums, expected, &(real_array){actual, DTYPE_FLOAT32}, count);
}

typedef struct summing {
    const float *expected, *actual;
    error_sums parts[MOST_PARTS];
} summing;

static void sum_part(void *context, size_t part, size_t first, size_t end)
{
    summing *job = context;
    error_sums sums = {0};
    error_sums_add(&sums, job->expected + first, job->actual + first, end - first);
    job->parts[part] = sums;
}

error_sums error_sums_of(const float *expected, const float *actual, size_t count,
                         thread_pool *pool)
{
    summing job;
    job.expected = expected;
    job.actual = actual;
    parallel_parts(pool, count, ERROR_PIECE, sum_part, &job);
    for (size_t i = 1; i < parallel_part_count(count); i++)
        error_sums_merge(&job.parts[0], &job.parts[i]);
    return job.parts[0];
}

void clipping_add(clipping *sums, const float *values, size_t count, float low, float high)
{
    float held[ERROR_PIECE];
    for (size_t first = 0; first < count; first += ERROR_PIECE) {
        size_t length = min_size(ERROR_PIECE, count - first);
        size_t outside = clamp_and_count(values + first, length, low, high, held);
        sums->count += outside;
        if (outside > 0)
            sums->error +=
                sums_of_piece(values + first, &(real_array){held, DTYPE_FLOAT32}, length).error;
    }
}

const float *real_array_floats(const real_array *r, size_t count, float *room)
{
    if (r->type == DTYPE_FLOAT32)
        return r->data;
    loops_for_cpu()->dequantize_run(r->type, r->data, r->scale, (float)r->zero, room, count);
    return room;
}

size_t clamp_and_count(const float *in, size_t count, float low, float high, float *out)
{
    return CPU_CHOOSE_WIDEST(error_loops).clamp(in, count, low, high, out);
}
