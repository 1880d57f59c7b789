/* The parts of `info`, in the order in which they are shown. */
#ifndef REPORT_INFO_REPORT_H
#define REPORT_INFO_REPORT_H

#include "analysis/census.h"
#include "analysis/cost.h"
#include "report/report.h"

/* Metadata, graphs, signatures, inputs and outputs. */
void report_overview(report *r, const survey *s);

typedef struct cost_view {
    const survey *survey;
    const graph_cost *cost;
    bool is_per_sample; /* The batch is open, and was taken to be 1. */
} cost_view;

void report_operators(report *r, const census *operators, const cost_view *view,
                      bool shows_configurations);
void report_cost(report *r, const cost_view *view);
void report_advice(report *r, const string_list *advice);

#endif
