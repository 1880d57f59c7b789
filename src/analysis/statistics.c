#include "analysis/statistics.h"

#include <math.h>

#include "base/numbers.h"
#include "ops/direct.h"

nnprobe_status tensor_visit(const tensor *t, number_visitor *visit, void *context,
                            nnprobe_error *err)
{
    enum { RUN = 4096 };
    for (size_t start = 0, total = tensor_count(t); start < total; start += RUN) {
        size_t count = min_size(RUN, total - start);
        tensor piece = {t->dtype, {1, {(dim)count}}, tensor_at(t, start), NULL}, wide;
        TRY(tensor_cast(&piece, DTYPE_FLOAT64, &wide, err));
        visit(context, wide.data, count);
        tensor_release(&wide);
    }
    return NNPROBE_OK;
}

/* Each run is centred on its own mean and then merged, which loses no digits to a large offset. */
static void add_numbers(void *context, const double *numbers, size_t count)
{
    statistics *s = context;
    double low = s->finite ? s->min : INFINITY, high = s->finite ? s->max : -INFINITY;
    double sum = 0, finite = 0, deviations = 0;
    for (size_t i = 0; i < count; i++) {
        double x = numbers[i];
        if (!isfinite(x)) {
            ++*(isnan(x) ? &s->nans : &s->infinities);
            continue;
        }
        low = x < low ? x : low;
        high = x > high ? x : high;
        s->zeros += x == 0;
        sum += x;
        finite++;
    }
    if (finite == 0)
        return;
    double mean = sum / finite, share = finite / ((double)s->finite + finite);
    for (size_t i = 0; i < count; i++)
        deviations += isfinite(numbers[i]) ? square(numbers[i] - mean) : 0;
    s->squared_deviations += deviations + square(mean - s->mean) * (double)s->finite * share;
    s->mean += (mean - s->mean) * share;
    s->finite += (uint64_t)finite;
    s->min = low;
    s->max = high;
}

nnprobe_status statistics_add(statistics *s, const tensor *t, nnprobe_error *err)
{
    return tensor_visit(t, add_numbers, s, err);
}

double statistics_deviation(const statistics *s)
{
    return sqrt(s->squared_deviations / (double)s->finite);
}

typedef struct binning {
    const statistics *range;
    histogram *out;
} binning;

static void add_to_bins(void *context, const double *numbers, size_t count)
{
    const binning *b = context;
    /* Halved, so that the span cannot overflow. */
    double low = b->range->min / 2, span = b->range->max / 2 - low;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(numbers[i]))
            continue;
        double place = span > 0 ? (numbers[i] / 2 - low) / span * HISTOGRAM_BINS : 0;
        b->out->counts[place < HISTOGRAM_BINS ? (size_t)place : HISTOGRAM_BINS - 1]++;
    }
}

nnprobe_status histogram_of(const tensor *t, const statistics *range, histogram *out,
                            nnprobe_error *err)
{
    *out = (histogram){0};
    return tensor_visit(t, add_to_bins, &(binning){range, out}, err);
}
