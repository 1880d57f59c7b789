/* Streams all samples over a fixed pairing. */
#ifndef ANALYSIS_COMPARE_STREAM_H
#define ANALYSIS_COMPARE_STREAM_H

#include "analysis/compare/compare.h"
#include "analysis/compare/feed.h"
#include "analysis/compare/pair_stats.h"
#include "base/progress.h"

/* Gives one total per pair, allocated in `a`. Samples run in parallel but merge in order, so the
 * totals do not depend on the number of threads. */
nnprobe_status stream_samples(const pairing *p, feed *inputs, compare_depth depth,
                              thread_pool *pool, const progress *bar, arena *a, pair_stats **out,
                              nnprobe_error *err);

#endif
