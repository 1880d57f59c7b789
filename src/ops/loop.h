#ifndef OPS_LOOP_H
#define OPS_LOOP_H

#include "ops/op.h"

/* (optional int64 limit on the rounds, optional bool condition, carried values..., scanned
 * values...). Each round the body gets the carried values and the next item of each scanned one,
 * along axis 0. It gives new carried values, then items to collect. The results are the last
 * carried values, then each collection stacked on a new axis 0. */
typedef struct loop_params {
    const graph *body;
    size_t carried_count;
    /* The body first gets the round's number and the condition, and first gives the condition. */
    bool is_counted;
    const model *model; /* Its declarations shape the collections of a loop that never runs. */
} loop_params;
extern const core_op op_loop;

#endif
