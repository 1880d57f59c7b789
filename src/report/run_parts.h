/* The sections of a run's report. Each adds its key to the root. */
#ifndef REPORT_RUN_PARTS_H
#define REPORT_RUN_PARTS_H

#include "analysis/run/run_model.h"
#include "report/report.h"

void report_steps(report *r, const model *m, const step_log *log);
void report_printed(report *r, const model *m, const printed_list *printed);
void report_timing(report *r, const model *m, const timing *t, size_t sample_count);
void report_finite_check(report *r, const model *m, const run_result *result);
void report_expectations(report *r, const model *m, const run_result *result);

/* Adds index, op, name and graph, which is null for the main one, to the item. */
void report_run_node(report *r, report_item *item, const model *m, const node *n);
/* Adds "node", as in "#3 Conv" or "body #3 Conv", and "title" to a row of a table. */
void report_node_cells(report *r, report_item *row, const model *m, const node *n);
/* Adds {name, dtype, shape, min, max, nan, inf}. */
void report_glimpse(report *r, report_item *parent, const char *key, const model *m,
                    const glimpse *g);
/* "-1.5 to 3, 2 NaN". */
void write_range(const statistics *s, text *out);

static inline double milliseconds(int64_t nanoseconds)
{
    return (double)nanoseconds / 1e6;
}

#endif
