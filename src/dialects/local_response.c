#include "dialects/local_response.h"

#include "ops/pool.h"

const slot *plan_local_energy(planner *p, const slot *x, int axis, int64_t size, double alpha,
                              double bias)
{
    const shape *s = &x->shape;
    if (!plan_require(p, size > 0, "size must be positive"))
        return x;
    /* The axis is the one spatial axis of a pooling, and all that follows it the channels. */
    pool_params across = {
        POOL_AVERAGE_PADDED, CHANNELS_LAST, {1, {size}, {1}, {1}, {(size - 1) / 2}, {size / 2}}};
    const slot *squares = plan_reshape(
        p, plan_binary(p, BINARY_MULTIPLY, x, x),
        SHAPE(shape_product(s, 0, axis), s->dims[axis], shape_product(s, axis + 1, s->rank)));
    const slot *mean = plan_reshape(p, PLAN_STEP(p, &op_pool, &across, squares), s);
    return plan_binary_number(p, BINARY_ADD, plan_binary_number(p, BINARY_MULTIPLY, mean, alpha),
                              bias);
}
