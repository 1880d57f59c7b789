#ifndef REPORT_DIFF_REPORT_H
#define REPORT_DIFF_REPORT_H

#include "analysis/diff/diff.h"
#include "report/report.h"

/* Adds one diff to a list. `in_series`: it is one pass of many, so its text is brief. */
void report_diff(report *r, report_item *list, const diff *d, bool in_series);

/* Adds a change to a list, and a row for it to the table's. */
void report_change(report *r, report_item *list, report_item *rows, const diff *d, const change *c);
const char *change_kind_name(change_kind kind);

#endif
