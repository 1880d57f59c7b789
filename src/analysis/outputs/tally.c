#include "analysis/outputs/tally.h"

#include <float.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/direct.h"

/* In roundings of the type. A result carries a few of its own size. It also carries those of the
 * sums that made it, whose terms are about as large as the values' variation: in float32, two
 * runtimes of a deep network are up to 1e-4 of that apart. Narrower types sum in float32. */
static const double OWN_ROUNDINGS = 16, SUMMED_ROUNDINGS = 3200;

static double summed_share(double precision)
{
    return precision * (precision > dtype_precision(DTYPE_FLOAT32) ? 1 : SUMMED_ROUNDINGS);
}

static double own_share(double precision)
{
    return precision * (precision > dtype_precision(DTYPE_FLOAT32) ? 4 : OWN_ROUNDINGS);
}

double tally_precision(dtype expected, dtype actual)
{
    return fmax(dtype_precision(expected), dtype_precision(actual));
}

bool tally_create(double precision, const shape *s, int axis, arena *a, tally *out)
{
    bool has_channels = axis >= 0 && axis < s->rank && dim_is_known(s->dims[axis]);
    *out = (tally){precision, axis, has_channels ? (size_t)s->dims[axis] : 0};
    return (out->channels = ARENA_NEW(a, channel_tally, out->channel_count)) != NULL;
}

void tally_clear(tally *t)
{
    *t = (tally){t->precision, t->axis, t->channel_count, t->channels};
    memset(t->channels, 0, t->channel_count * sizeof *t->channels);
}

/* Attention masks say "never" with -inf, or with the least value of float32 or float16. */
static bool is_never(double x)
{
    return x == -INFINITY || x == -FLT_MAX || x == -65504;
}

static bool are_left_out(double expected, double actual)
{
    return (isnan(expected) && isnan(actual)) || (is_never(expected) && is_never(actual)) ||
           (expected == actual && is_extreme(expected) && fabs(expected) > 1e38);
}

typedef struct sample_scale {
    double range;   /* Infinite for a lone value. */
    double typical; /* A size that three in four of the values other than 0 reach. */
} sample_scale;

/* An output may be too large to hold once more, and wider, so it is converted in pieces. */
enum { PIECE = 8192 };

static nnprobe_status cast_piece(const tensor *t, size_t first, dtype type, tensor *out,
                                 nnprobe_error *err)
{
    tensor piece = {
        t->dtype, {1, {(dim)min_size(PIECE, tensor_count(t) - first)}}, tensor_at(t, first)};
    return tensor_cast(&piece, type, out, err);
}

static nnprobe_status scale_of(const tensor *t, sample_scale *out, nnprobe_error *err)
{
    enum { EXPONENTS = 2048 };
    size_t by_exponent[EXPONENTS] = {0}, sized = 0;
    double low = INFINITY, high = -INFINITY;
    for (size_t first = 0; first < tensor_count(t); first += PIECE) {
        tensor piece;
        TRY(cast_piece(t, first, DTYPE_FLOAT64, &piece, err));
        const double *values = piece.data;
        for (size_t i = 0, count = tensor_count(&piece); i < count; i++) {
            if (!isfinite(values[i]) || is_never(values[i]))
                continue;
            uint64_t bits;
            memcpy(&bits, &values[i], sizeof bits);
            by_exponent[bits >> 52 & (EXPONENTS - 1)] += values[i] != 0;
            sized += values[i] != 0;
            low = values[i] < low ? values[i] : low;
            high = max_real(high, values[i]);
        }
        tensor_release(&piece);
    }
    int exponent = 0;
    for (size_t below = 0; sized > 0 && (below += by_exponent[exponent]) <= sized / 4;)
        exponent++;
    double range = high > low ? high - low : INFINITY;
    *out = (sample_scale){range, sized ? fmin(ldexp(1.5, exponent - 1023), range) : 0};
    return NNPROBE_OK;
}

static void add_to_channel(channel_tally *c, double expected, double distance, double slack)
{
    double deviation = expected - c->mean;
    c->mean += deviation / ++c->count;
    c->spread += deviation * (expected - c->mean);
    c->error += square(distance);
    c->slack += square(slack);
}

static void add_element(tally *t, double expected, double actual, double distance)
{
    error_sums *s = &t->sums;
    bool is_first = s->count++ == 0;
    s->signal += square(expected);
    s->actual += square(actual);
    s->error += square(distance);
    s->peak_error = max_real(s->peak_error, distance);
    s->low = is_first || expected < s->low ? expected : s->low;
    s->high = is_first || expected > s->high ? expected : s->high;
    t->actual_low = is_first || actual < t->actual_low ? actual : t->actual_low;
    t->actual_high = is_first || actual > t->actual_high ? actual : t->actual_high;
    t->equal += distance == 0;
}

static void note_worst(tally *t, size_t sample, size_t index, double expected, double actual,
                       double excess)
{
    if (excess <= t->worst.excess)
        return;
    t->worst.sample = sample;
    t->worst.index = index;
    t->worst.expected = expected;
    t->worst.actual = actual;
    t->worst.excess = excess;
}

/* One sample, while its pieces are added. */
typedef struct sample_sums {
    size_t number;
    sample_scale scale;
    size_t inner; /* How many values in a row share a channel; 0 if the channels do not fit. */
    double signal, error;
} sample_sums;

/* `whole` holds both as int64 where they are integers, which a double cannot tell apart. */
static void add_piece(tally *total, const tensor real[2], const tensor whole[2], size_t first,
                      sample_sums *of_sample)
{
    /* Local ones stay in registers. */
    tally own_tally = *total, *t = &own_tally;
    sample_sums own_sums = *of_sample, *s = &own_sums;
    size_t channel = s->inner ? first / s->inner % t->channel_count : 0;
    size_t inner = s->inner ? first % s->inner : 0;
    const double *expected = real[0].data, *actual = real[1].data;
    const int64_t *wanted = whole[0].data, *got = whole[1].data;
    double own = own_share(t->precision), summed = summed_share(t->precision);
    for (size_t i = 0, count = tensor_count(&real[0]); i < count; i++, inner++) {
        if (inner == s->inner) {
            inner = 0;
            channel = channel + 1 < t->channel_count ? channel + 1 : 0;
        }
        double x = expected[i], y = actual[i], distance = fabs(y - x);
        if (are_left_out(x, y)) {
            t->left_out++;
            continue;
        }
        if (!isfinite(x) || !isfinite(y)) {
            t->sums.mismatches++;
            note_worst(t, s->number, first + i, x, y, INFINITY);
            continue;
        }
        if (wanted && wanted[i] != got[i])
            distance = max_real(distance, 1);
        add_element(t, x, y, distance);
        s->signal += square(x);
        s->error += square(distance);
        double slack = own * fabs(x) + summed * s->scale.typical;
        double allowed = slack + summed * (fabs(x) < s->scale.range ? fabs(x) : s->scale.range);
        if (distance > allowed) {
            t->beyond++;
            note_worst(t, s->number, first + i, x, y, allowed > 0 ? distance / allowed : distance);
        }
        if (s->inner > 0)
            add_to_channel(&t->channels[channel], x, distance, slack);
    }
    *total = own_tally;
    *of_sample = own_sums;
}

static nnprobe_status convert_and_add(tally *t, const tensor *given[2], size_t first,
                                      sample_sums *s, nnprobe_error *err)
{
    tensor real[2] = {{0}}, whole[2] = {{0}};
    bool are_whole = !dtype_is_float(given[0]->dtype) && !dtype_is_float(given[1]->dtype);
    nnprobe_status status = NNPROBE_OK;
    for (size_t i = 0; i < 2 && status == NNPROBE_OK; i++) {
        status = cast_piece(given[i], first, DTYPE_FLOAT64, &real[i], err);
        if (status == NNPROBE_OK && are_whole)
            status = cast_piece(given[i], first, DTYPE_INT64, &whole[i], err);
    }
    if (status == NNPROBE_OK)
        add_piece(t, real, whole, first, s);
    tensors_release(real, 2);
    tensors_release(whole, 2);
    return status;
}

nnprobe_status tally_add(tally *t, const tensor *expected, const tensor *actual, size_t sample,
                         nnprobe_error *err)
{
    const shape *made = &actual->shape;
    bool fits = t->channel_count > 0 && t->axis < made->rank &&
                (size_t)made->dims[t->axis] == t->channel_count;
    sample_sums s = {sample,
                     .inner = fits ? (size_t)shape_product(made, t->axis + 1, made->rank) : 0};
    uint64_t mismatches = t->sums.mismatches;
    TRY(scale_of(expected, &s.scale, err));
    for (size_t first = 0; first < tensor_count(expected); first += PIECE)
        TRY(convert_and_add(t, (const tensor *[]){expected, actual}, first, &s, err));
    double db = t->sums.mismatches > mismatches ? 0 : decibels(s.signal, s.error);
    if (s.signal > 0)
        t->samples_by_db[(size_t)fmin(fmax(db, 0), TALLY_SAMPLE_BINS - 1)]++;
    return NNPROBE_OK;
}

static void merge_channel(channel_tally *c, const channel_tally *more)
{
    if (more->count == 0)
        return;
    double count = c->count + more->count, gap = more->mean - c->mean;
    c->spread += more->spread + square(gap) * c->count * more->count / count;
    c->mean += gap * more->count / count;
    c->count = count;
    c->error += more->error;
    c->slack += more->slack;
}

void tally_merge(tally *t, const tally *more)
{
    if (more->sums.count > 0) {
        t->actual_low = t->sums.count ? fmin(t->actual_low, more->actual_low) : more->actual_low;
        t->actual_high =
            t->sums.count ? fmax(t->actual_high, more->actual_high) : more->actual_high;
    }
    error_sums_merge(&t->sums, &more->sums);
    t->left_out += more->left_out;
    t->equal += more->equal;
    t->beyond += more->beyond;
    if (more->worst.excess > t->worst.excess)
        t->worst = more->worst;
    for (size_t c = 0; c < t->channel_count; c++)
        merge_channel(&t->channels[c], &more->channels[c]);
    for (size_t i = 0; i < TALLY_SAMPLE_BINS; i++)
        t->samples_by_db[i] += more->samples_by_db[i];
}

bool tally_agrees(const tally *t)
{
    for (const channel_tally *c = t->channels; c < t->channels + t->channel_count; c++)
        if (c->count >= VALUES_THAT_SHOW_VARIATION &&
            sqrt(c->error) > sqrt(c->slack) + summed_share(t->precision) * sqrt(c->spread))
            return false;
    return t->beyond == 0 && t->sums.mismatches == 0;
}

double tally_median_db(const tally *t)
{
    uint64_t total = 0, below = 0;
    for (size_t i = 0; i < TALLY_SAMPLE_BINS; i++)
        total += t->samples_by_db[i];
    for (size_t i = 0; i < TALLY_SAMPLE_BINS && total > 0; i++)
        if (2 * (below += t->samples_by_db[i]) > total)
            return i + 1 < TALLY_SAMPLE_BINS ? (double)i + 1 : INFINITY;
    return NAN;
}

size_t tally_channels_under(const tally *t, double db, size_t *varying)
{
    size_t under = 0;
    *varying = 0;
    for (const channel_tally *c = t->channels; c < t->channels + t->channel_count; c++) {
        if (c->count < VALUES_THAT_SHOW_VARIATION || c->spread <= c->slack)
            continue;
        ++*varying;
        under += decibels(c->spread + c->count * square(c->mean), c->error) < db;
    }
    return under;
}
