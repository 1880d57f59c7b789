#ifndef OPS_WHILE_LOOP_H
#define OPS_WHILE_LOOP_H

#include "ops/op.h"

/* (values...). While `condition` gives true for the values, `body` makes their next ones. If there
 * are fewer outputs than inputs, the last inputs stay as they are. */
typedef struct while_params {
    const graph *condition, *body;
} while_params;
extern const core_op op_while;

#endif
