#include "analysis/run/expect.h"

#include <math.h>

#include "base/numbers.h"
#include "ops/direct.h"

static const tolerance FLOAT_DEFAULTS = {.absolute = 1e-5, .relative = 1e-3};

nnprobe_status expectation_open(expectation *e, const expected_array *array, tolerance given,
                                nnprobe_error *err)
{
    *e = (expectation){array->path, given};
    if (!e->path)
        return NNPROBE_OK;
    TRY_AT(array_file_open(e->path, &e->file, err), err, "%s", e->path);
    TRY_AT(array_file_start(&e->file, array->index, err), err, "%s", e->path);
    const shape *stored = &e->file.current->shape;
    e->rows_left = stored->rank > 0 ? stored->dims[0] : 1;
    return NNPROBE_OK;
}

void expectation_close(expectation *e)
{
    array_file_close(&e->file);
}

/* Samples are stacked on a new first axis, or joined along their own. -1 if neither fits. */
static dim rows_of_sample(const shape *stored, const shape *sample)
{
    int added = stored->rank - sample->rank;
    if (added != 0 && added != 1)
        return -1;
    for (int axis = 1; axis < stored->rank; axis++)
        if (stored->dims[axis] != sample->dims[axis - added])
            return -1;
    return added == 1 || sample->rank == 0 ? 1 : sample->dims[0];
}

/* A double would lose the last digits of 64-bit integers. */
static double integer_distance(const tensor *a, const tensor *b, size_t index, double x, double y)
{
    if ((x < 0) != (y < 0))
        return fabs(x - y);
    uint64_t first = (uint64_t)tensor_integer_at(a, index);
    uint64_t second = (uint64_t)tensor_integer_at(b, index);
    return (double)(first > second ? first - second : second - first);
}

/* NaN and infinity agree only with their like. */
static double real_distance(double actual, double expected)
{
    if (isfinite(actual) && isfinite(expected))
        return fabs(actual - expected);
    return actual == expected || (isnan(actual) && isnan(expected)) ? 0 : INFINITY;
}

static void judge(expectation *e, const difference *d)
{
    e->compared++;
    e->shared_nans += isnan(d->actual) && isnan(d->expected);
    e->largest_error = fmax(e->largest_error, d->size);
    double allowed = e->tolerance.absolute + e->tolerance.relative * fabs(d->expected);
    if (d->size == 0 || (isfinite(d->size) && d->size <= allowed))
        return;
    e->differing++;
    if (d->size > e->worst.size)
        e->worst = *d;
}

/* `at` gives the place of the pieces' first element, and is moved past them. */
static nnprobe_status compare_piece(expectation *e, const tensor *actual, const tensor *expected,
                                    difference *at, nnprobe_error *err)
{
    bool are_integers = dtype_is_integer(actual->dtype) && dtype_is_integer(expected->dtype);
    tensor wide[2] = {0};
    nnprobe_status status = tensor_cast(actual, DTYPE_FLOAT64, &wide[0], err);
    if (status == NNPROBE_OK)
        status = tensor_cast(expected, DTYPE_FLOAT64, &wide[1], err);
    for (size_t i = 0, count = tensor_count(actual); status == NNPROBE_OK && i < count; i++) {
        at->actual = ((const double *)wide[0].data)[i];
        at->expected = ((const double *)wide[1].data)[i];
        at->size = are_integers ? integer_distance(actual, expected, i, at->actual, at->expected)
                                : real_distance(at->actual, at->expected);
        judge(e, at);
        at->position++;
    }
    tensors_release(wide, COUNT_OF(wide));
    return status;
}

static nnprobe_status compare_sample(expectation *e, size_t sample, const tensor *actual,
                                     nnprobe_error *err)
{
    enum { PIECE = 1 << 16 };
    difference at = {sample, .shape = actual->shape};
    for (size_t total = tensor_count(actual); at.position < total;) {
        shape row = {1, {(dim)min_size(PIECE, total - at.position)}};
        tensor piece = {actual->dtype, row, tensor_at(actual, at.position)}, expected;
        TRY(tensor_new(e->file.current->dtype, &row, &expected, err));
        nnprobe_status status = array_file_read(&e->file, &expected, err);
        if (status == NNPROBE_OK)
            status = compare_piece(e, &piece, &expected, &at, err);
        tensor_release(&expected);
        TRY_AT(status, err, "%s", e->path);
    }
    return NNPROBE_OK;
}

static void settle_tolerance(tolerance *t, bool is_real)
{
    if (t->absolute < 0)
        t->absolute = is_real ? FLOAT_DEFAULTS.absolute : 0;
    if (t->relative < 0)
        t->relative = is_real ? FLOAT_DEFAULTS.relative : 0;
}

nnprobe_status expectation_check(expectation *e, size_t sample, const tensor *output,
                                 const quantization *q, arena *a, nnprobe_error *err)
{
    if (!e->path || e->misfit)
        return NNPROBE_OK;
    const stored_array *array = e->file.current;
    e->is_dequantized = q && dtype_is_float(array->dtype);
    settle_tolerance(&e->tolerance, e->is_dequantized || dtype_is_float(output->dtype));
    dim rows = rows_of_sample(&array->shape, &output->shape);
    if (rows < 0 || rows > e->rows_left) {
        shape_text stored = shape_format(&array->shape), made = shape_format(&output->shape);
        e->misfit = rows < 0 || sample == 0
                        ? arena_format(a, "it is %s, but %s is expected", made.text, stored.text)
                        : arena_format(a, "the expected %s holds only %zu sample%s of %s",
                                       stored.text, sample, plural(sample), made.text);
        return e->misfit ? NNPROBE_OK : error_no_memory(err);
    }
    e->rows_left -= rows;
    tensor actual = e->is_dequantized ? (tensor){0} : tensor_share(output);
    if (e->is_dequantized)
        TRY(tensor_to_real(output, q, &actual, err));
    nnprobe_status status = compare_sample(e, sample, &actual, err);
    tensor_release(&actual);
    return status;
}

nnprobe_status expectation_end(expectation *e, size_t sample_count, arena *a, nnprobe_error *err)
{
    if (!e->path || e->misfit || e->rows_left == 0)
        return NNPROBE_OK;
    e->misfit = arena_format(a, "the expected %s is more than %zu sample%s made",
                             shape_format(&e->file.current->shape).text, sample_count,
                             plural(sample_count));
    return e->misfit ? NNPROBE_OK : error_no_memory(err);
}
