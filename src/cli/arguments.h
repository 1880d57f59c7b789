#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "command.h"

/* `arguments` follow the program's name, and end with NULL. `call` comes with its options, and
 * with room for an operand per argument. If help is wanted, the command may stay NULL. */
nnprobe_status parse_arguments(char **arguments, invocation *call, nnprobe_error *err);

#endif
