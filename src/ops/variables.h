/* Variables that nodes assign and read during a run. A handle is one int32: the variable's number.
 */
#ifndef OPS_VARIABLES_H
#define OPS_VARIABLES_H

#include "ops/op.h"

/* (handle). No parameters. Only a run can tell the result's type and shape. */
extern const core_op op_read_variable;
/* (handle, x), without a result. No parameters. */
extern const core_op op_assign_variable;

#endif
