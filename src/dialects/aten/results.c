#include "dialects/aten/results.h"

#include "dialects/aten/arguments.h"
#include "formats/pt2/operators.h"
#include "ops/overlay.h"

dtype aten_result_type(planner *p)
{
    dtype type = plan_declared_output(p, 0)->dtype;
    bool is_number = plan_supports(p, dtype_in(type, DTYPES_NUMBER), "%s results are not supported",
                                   dtype_name(type));
    return is_number ? type : DTYPE_FLOAT32;
}

dtype aten_work_type(planner *p)
{
    dtype type = aten_result_type(p);
    return dtype_in(type, DTYPES_HALF) ? DTYPE_FLOAT32 : type;
}

const slot *aten_self(planner *p)
{
    return plan_cast(p, plan_input(p, 0), aten_work_type(p));
}

void aten_output(planner *p, size_t index, const slot *y)
{
    if (plan_wants_output(p, index))
        plan_exact_output(p, index, plan_cast(p, y, plan_declared_output(p, index)->dtype));
}

/* A view's strides are stated in symbols, whose values show in the shapes of the node's inputs. */
static dim size_of_symbol(planner *p, size_t symbol)
{
    for (size_t i = 0; i < p->node->inputs.count; i++) {
        const slot *x = plan_input(p, i);
        const shape *declared = x ? &model_value(p->model, node_input(p->node, i))->shape : NULL;
        for (int axis = 0; x && axis < declared->rank && axis < x->shape.rank; axis++) {
            if (declared->dims[axis] == DIM_UNKNOWN)
                continue;
            dim_product size = dim_factors(declared->dims[axis]);
            if (size.count == 1 && size.symbols[0] == symbol)
                return dim_divide(x->shape.dims[axis], size.coefficient);
        }
    }
    return DIM_UNKNOWN;
}

static dim substitute(planner *p, dim stated)
{
    dim result = DIM_UNKNOWN;
    if (stated != DIM_UNKNOWN) {
        dim_product product = dim_factors(stated);
        result = product.coefficient;
        for (size_t i = 0; i < product.count; i++)
            result = dim_multiply(result, size_of_symbol(p, product.symbols[i]));
    }
    plan_supports(p, result != DIM_UNKNOWN,
                  "it writes through a view whose place depends on sizes that are not known");
    return result;
}

static storage_view place_of(planner *p, size_t input)
{
    storage_view place = *model_value(p->model, node_input(p->node, input))->view;
    place.offset = substitute(p, place.offset);
    for (int axis = 0; axis < place.strides.rank; axis++)
        place.strides.dims[axis] = substitute(p, place.strides.dims[axis]);
    return place;
}

/* The reader has added each such view as an input, and its new contents as an output. */
static void update_views(planner *p, const slot *written)
{
    int first = arg_position(p, PT2_CHANGED_VIEW);
    for (size_t i = 1; first > 0 && i < p->node->outputs.count; i++) {
        size_t input = (size_t)first + i - 1;
        if (!plan_require(p, node_input(p->node, input) != NO_VALUE, "it has too many outputs"))
            return;
        const slot *before = plan_input(p, input);
        overlay_params places = {place_of(p, input), place_of(p, 0)};
        aten_output(
            p, i, PLAN_STEP(p, &op_overlay, &places, before, plan_cast(p, written, before->dtype)));
    }
}

void aten_finish(planner *p, const slot *y)
{
    aten_output(p, 0, y);
    update_views(p, y);
}
