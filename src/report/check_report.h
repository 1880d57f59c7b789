#ifndef REPORT_CHECK_REPORT_H
#define REPORT_CHECK_REPORT_H

#include "analysis/check/check.h"
#include "report/report.h"

/* The findings of several files, added a file at a time. */
typedef struct check_report {
    report *report;
    bool shows_all; /* Findings that are alike are not folded. */
    report_item *findings, *files;
    size_t counts[SEVERITY_COUNT], file_count;
    bool has_folded;
    check_id gravest; /* The rule that the last line offers to explain. */
} check_report;

check_report check_report_begin(report *r, bool shows_all);
/* `m` is NULL for a file that could not be read. */
nnprobe_status check_report_add(check_report *c, const char *path, const model *m,
                                const finding_list *findings, nnprobe_error *err);
void check_report_end(check_report *c);

void report_rule(report *r, check_id id);
void report_all_rules(report *r);

#endif
