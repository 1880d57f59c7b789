#ifndef REPORT_RUN_REPORT_H
#define REPORT_RUN_REPORT_H

#include "analysis/run/run_model.h"
#include "report/report.h"

void report_run(report *r, const model *m, const run_request *request, const run_result *result);

#endif
