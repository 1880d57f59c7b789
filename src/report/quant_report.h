#ifndef REPORT_QUANT_REPORT_H
#define REPORT_QUANT_REPORT_H

#include "analysis/quant/overview.h"
#include "analysis/quant/trials.h"
#include "report/report.h"

void report_quant_overview(report *r, const scale_map *map, const quant_overview *overview);
/* For a file of nothing but weights: how the chosen ones are stored. */
void report_storage(report *r, const model *m, const id_list *chosen);
void report_trials(report *r, const survey *s, const weight_trials *trials);

#endif
