#include "analysis/compare/overflow.h"

#include <math.h>

#include "analysis/compare/rounding.h"
#include "ops/direct.h"

typedef struct extent {
    double low, high; /* Of the finite values. */
    bool is_finite, has_infinity, has_zero;
    bool has_fault; /* Not finite, and not the minus infinity of a mask. */
} extent;

static nnprobe_status extent_of(run *on, value_id id, extent *out, nnprobe_error *err)
{
    tensor stored, wide;
    TRY(run_get(on, id, &stored, err));
    nnprobe_status status = tensor_cast(&stored, DTYPE_FLOAT64, &wide, err);
    tensor_release(&stored);
    TRY(status);
    *out = (extent){INFINITY, -INFINITY, true};
    const double *values = wide.data;
    for (size_t i = 0, count = tensor_count(&wide); i < count; i++) {
        out->has_zero |= values[i] == 0;
        out->has_infinity |= isinf(values[i]) != 0;
        out->has_fault |= !(values[i] < INFINITY);
        out->is_finite &= isfinite(values[i]) != 0;
        if (isfinite(values[i])) {
            out->low = fmin(out->low, values[i]);
            out->high = fmax(out->high, values[i]);
        }
    }
    tensor_release(&wide);
    return NNPROBE_OK;
}

static bool is_number(const flow *f, value_id id)
{
    return id != NO_VALUE && dtype_in(flow_facts(f, id)->dtype, DTYPES_NUMBER);
}

/* Infinity also comes from dividing by zero, or from adding a mask to a negative score. */
static nnprobe_status check_floats(const flow *f, const node *n, run *on, overflow *out,
                                   nnprobe_error *err)
{
    extent result, input;
    TRY(extent_of(on, n->outputs.items[0], &result, err));
    if (!out->first_non_finite && result.has_fault)
        out->first_non_finite = n;
    if (flow_facts(f, n->outputs.items[0])->dtype != DTYPE_FLOAT16)
        return NNPROBE_OK;
    double operand = 0;
    for (size_t i = 0; i < n->inputs.count && result.has_infinity; i++) {
        value_id id = n->inputs.items[i];
        if (!is_number(f, id))
            continue;
        TRY(extent_of(on, id, &input, err));
        bool is_mask = input.low <= HIGHEST_MASK && input.high <= 0;
        bool may_divide =
            input.has_zero && !flow_traits(f, n)->layer.present && fmax(input.high, -input.low) < 8;
        if (!input.is_finite || is_mask || may_divide)
            return NNPROBE_OK;
        operand = fmax(operand, fmax(input.high, -input.low));
    }
    if (result.has_infinity)
        *out = (overflow){n, out->first_non_finite, INFINITY, operand};
    return NNPROBE_OK;
}

static void check_range(const node *n, dtype type, const extent *exact, overflow *out)
{
    double over = exact->high - (double)dtype_max(type),
           under = (double)dtype_min(type) - exact->low;
    if (fmax(over, under) >= 1)
        *out = (overflow){n, NULL, over > under ? exact->high : exact->low};
}

static nnprobe_status widen_inputs(const flow *f, const node *n, dtype type, run *on,
                                   nnprobe_error *err)
{
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id id = n->inputs.items[i];
        if (id == NO_VALUE || flow_facts(f, id)->dtype != type)
            continue;
        tensor narrow, wide;
        TRY(run_get(on, id, &narrow, err));
        nnprobe_status status = tensor_cast(&narrow, DTYPE_INT64, &wide, err);
        tensor_release(&narrow);
        TRY(status);
        run_set(on, id, &wide);
        tensor_release(&wide);
    }
    return NNPROBE_OK;
}

/* Runs the node again on 64-bit integers, where its operator takes those. */
static nnprobe_status check_arithmetic(const flow *f, const node *n, dtype type, run *on,
                                       overflow *out, nnprobe_error *err)
{
    nnprobe_error refusal;
    extent exact;
    nnprobe_status status = widen_inputs(f, n, type, on, err);
    if (status == NNPROBE_OK && run_node(on, n, &refusal) == NNPROBE_OK) {
        status = extent_of(on, n->outputs.items[0], &exact, err);
        if (status == NNPROBE_OK)
            check_range(n, type, &exact, out);
    }
    for (size_t i = 0; i < n->inputs.count; i++)
        if (n->inputs.items[i] != NO_VALUE && session_is_constant(f->session, n->inputs.items[i]))
            run_drop(on, n->inputs.items[i]);
    return status;
}

static nnprobe_status check_integers(const flow *f, const node *n, run *on, overflow *out,
                                     nnprobe_error *err)
{
    value_id input = node_input(n, 0), made = n->outputs.items[0];
    if (!is_number(f, input) || flow_facts(f, made)->quantization ||
        flow_traits(f, n)->lacks_scales || flow_passes_through(f, n))
        return NNPROBE_OK;
    dtype type = flow_facts(f, made)->dtype;
    if (flow_facts(f, input)->dtype == type)
        return check_arithmetic(f, n, type, on, out, err);
    bool is_cast = n->inputs.count == 1 && n->outputs.count == 1 &&
                   shape_equal(&flow_facts(f, input)->shape, &flow_facts(f, made)->shape);
    extent before;
    if (is_cast) {
        TRY(extent_of(on, input, &before, err));
        check_range(n, type, &before, out);
    }
    return NNPROBE_OK;
}

nnprobe_status overflow_find(const flow *f, const region *r, run *on, bool has_mismatches,
                             overflow *out, nnprobe_error *err)
{
    *out = (overflow){0};
    for (size_t i = 0; i < r->nodes.count && !out->node; i++) {
        const node *n = r->nodes.items[i];
        if (n->outputs.items[0] == NO_VALUE)
            continue;
        dtype type = flow_facts(f, n->outputs.items[0])->dtype;
        if (type == DTYPE_FLOAT16 || (has_mismatches && dtype_is_float(type)))
            TRY(check_floats(f, n, on, out, err));
        else if (dtype_is_integer(type) && dtype_bits(type) < 64)
            TRY(check_integers(f, n, on, out, err));
    }
    return NNPROBE_OK;
}
