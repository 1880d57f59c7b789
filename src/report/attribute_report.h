#ifndef REPORT_ATTRIBUTE_REPORT_H
#define REPORT_ATTRIBUTE_REPORT_H

#include "report/report.h"

/* Adds the attribute's value. Tensors, graphs and bytes become objects that describe them. */
void report_attribute(report *r, report_item *parent, const char *key, const model *m,
                      const attribute *a);
/* "[1,1]" or "SAME_UPPER". */
void write_attribute(const model *m, const attribute *a, text *out);
/* Adds an object of the properties, and a field for each. */
void report_properties(report *r, report_item *parent, const char *key, const property_list *list);

#endif
