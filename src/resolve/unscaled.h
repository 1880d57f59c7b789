/* Models whose integers stand for real values by scales that the file does not state. */
#ifndef RESOLVE_UNSCALED_H
#define RESOLVE_UNSCALED_H

#include "resolve/facts.h"

/* Fails if just one of the two is such a model, since its numbers then have no common measure
 * with the other's. */
nnprobe_status facts_require_common_measure(const facts *a, const facts *b, nnprobe_error *err);

#endif
