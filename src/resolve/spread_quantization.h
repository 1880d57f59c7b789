#ifndef RESOLVE_SPREAD_QUANTIZATION_H
#define RESOLVE_SPREAD_QUANTIZATION_H

#include "resolve/facts.h"

/* Gives integer tensors the quantization that the nodes around them state, through views too. */
nnprobe_status spread_quantization(facts *f, nnprobe_error *err);

#endif
