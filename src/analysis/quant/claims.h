/* Collects the scales that nodes give their operands. */
#ifndef ANALYSIS_QUANT_CLAIMS_H
#define ANALYSIS_QUANT_CLAIMS_H

#include "analysis/quant/scale_map.h"

nnprobe_status add_claims(scale_map *map, const node *n, nnprobe_error *err);

#endif
