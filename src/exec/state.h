#ifndef EXEC_STATE_H
#define EXEC_STATE_H

#include "graph/model.h"

/* What a state tensor holds when a run begins: its stored data, or else real zeros. */
nnprobe_status state_first_contents(const value *v, tensor *out, nnprobe_error *err);

#endif
