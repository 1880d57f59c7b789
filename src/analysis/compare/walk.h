/* Pairs the candidate's tensors with the reference's, in the candidate's order. */
#ifndef ANALYSIS_COMPARE_WALK_H
#define ANALYSIS_COMPARE_WALK_H

#include "analysis/compare/feed.h"
#include "analysis/compare/pair.h"

/* Tries partners on the samples that the feed has read ahead. The caller frees out->arena even on
 * failure. */
nnprobe_status walk_pairs(const flow *reference, const flow *candidate, const feed *inputs,
                          thread_pool *pool, pairing *out, nnprobe_error *err);

#endif
