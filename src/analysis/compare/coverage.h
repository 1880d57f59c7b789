/* What the pairing left out. A verdict must not stand for parts that nothing checked. */
#ifndef ANALYSIS_COMPARE_COVERAGE_H
#define ANALYSIS_COMPARE_COVERAGE_H

#include "analysis/compare/compare.h"
#include "analysis/compare/pair.h"

/* After judging: lists unpaired nodes and outputs, and fails if no fault was found although an
 * output of the candidate went unchecked. */
nnprobe_status coverage_report(const pairing *p, comparison *c, nnprobe_error *err);

#endif
