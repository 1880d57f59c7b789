/* A node's attributes, stored or default, for rules. One of the wrong kind fails the plan. */
#ifndef DIALECTS_ATTRIBUTES_H
#define DIALECTS_ATTRIBUTES_H

#include "dialects/planner.h"

bool attribute_present(const planner *p, const char *name);
/* These give `fallback` where the attribute is absent. */
int64_t attribute_int(planner *p, const char *name, int64_t fallback);
double attribute_float(planner *p, const char *name, double fallback);
const char *attribute_string(planner *p, const char *name, const char *fallback);
/* Empty where it is absent. */
int_list attribute_ints(planner *p, const char *name);
/* The position of a string attribute among the NULL-terminated `choices`; 0 where it is absent.
 * Any other string is refused by name. */
int attribute_choice(planner *p, const char *name, const char *const *choices);
#define ATTRIBUTE_CHOICE(p, name, ...) \
    attribute_choice(p, name, (const char *const[]){__VA_ARGS__, NULL})
/* NULL where it is absent. */
const attribute *attribute_of_kind(planner *p, const char *name, attribute_kind kind);

#endif
