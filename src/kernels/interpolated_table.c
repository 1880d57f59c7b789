#include "kernels/interpolated_table.h"

#include <math.h>

#include "base/numbers.h"

static double fit(const tabulated_function *f, double x)
{
    return f->in_float32 ? (float)x : x;
}

static double stored_at(const tabulated_function *f, double x)
{
    double span = fit(f, fit(f, f->output_scale * INT16_MAX) - f->output_scale * INT16_MIN);
    return fit(f, f->at(f->context, x) * fit(f, 65536 / span));
}

static int16_t saturate(double x)
{
    return (int16_t)fmin(fmax(x, INT16_MIN), INT16_MAX);
}

void interpolated_table_build(const tabulated_function *f, interpolated_table *out)
{
    double first = fit(f, f->input_scale * (INT16_MIN - f->input_zero));
    double last = fit(f, f->input_scale * (INT16_MAX - f->input_zero));
    double step = fit(f, last - first) / TABLE_SEGMENTS;
    for (int i = 0; i < TABLE_SEGMENTS; i++) {
        double x = fit(f, first + fit(f, i * step)), next = fit(f, first + fit(f, (i + 1) * step));
        double knot = round(stored_at(f, x));
        /* The knot takes on half of the error in the middle of its segment. */
        double error = round(fit(f, stored_at(f, next) + knot) / 2) -
                       round(stored_at(f, fit(f, x + step / 2)));
        out->knots[i] = saturate(knot - round(error / 2));
    }
    out->knots[TABLE_SEGMENTS] = saturate(round(stored_at(f, last)));
}

int32_t interpolated_table_at(const interpolated_table *table, int64_t x)
{
    int32_t place = (int32_t)clamp_int(x, INT16_MIN, INT16_MAX) - INT16_MIN;
    const int16_t *knots = table->knots + (place >> 7);
    return (int16_t)(knots[0] + (((int16_t)(knots[1] - knots[0]) * (place & 127) + 64) >> 7));
}
