/* Parts of the description of a tensor or node that several reports share. */
#ifndef REPORT_VALUE_REPORT_H
#define REPORT_VALUE_REPORT_H

#include "analysis/statistics.h"
#include "report/report.h"

/* Adds {name, dtype, shape, quantization} to a list. `q` may be NULL. */
report_item *report_value(report *r, report_item *list, const model *m, const char *name,
                          dtype type, const shape *s, const quantization *q);
void report_value_in(report *r, report_item *item, const model *m, const char *name, dtype type,
                     const shape *s, const quantization *q);
/* Adds {index, op, name} to a list. */
report_item *report_node(report *r, report_item *list, const node *n);
void report_node_in(report *r, report_item *item, const node *n);
/* Its name, or else that of its first output. */
const char *node_title(const model *m, const node *n);
/* Adds "problem" to the item, and a field. */
void report_problem(report *r, report_item *item, const char *message);
/* "float32 1x10". */
void write_type(const model *m, dtype type, const shape *s, text *out);
/* "scale 0.5, zero point 3", or for many scales their number and range. Nothing for NULL. */
void write_quantization(const quantization *q, text *out);
/* Adds "statistics" to `parent`, and a field that gives them. */
report_item *report_statistics(report *r, report_item *parent, const statistics *s);

#endif
