#ifndef DIALECTS_LOCAL_RESPONSE_H
#define DIALECTS_LOCAL_RESPONSE_H

#include "dialects/steps.h"

/* bias + alpha * the mean square of `size` neighbours along an axis, those outside counting as 0.
 * Local response normalization divides by a power of it. An even size reaches further ahead. */
const slot *plan_local_energy(planner *p, const slot *x, int axis, int64_t size, double alpha,
                              double bias);

#endif
