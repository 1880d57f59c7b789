#ifndef REPORT_COMPARE_REPORT_H
#define REPORT_COMPARE_REPORT_H

#include "analysis/compare/compare.h"
#include "report/report.h"

/* The comparisons share one reference. There is at least one. */
void report_comparisons(report *r, const comparison *comparisons, size_t count);

#endif
