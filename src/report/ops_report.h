#ifndef REPORT_OPS_REPORT_H
#define REPORT_OPS_REPORT_H

#include "dialects/catalog.h"
#include "report/report.h"

void report_catalogs(report *r, const catalog_list *catalogs);

#endif
