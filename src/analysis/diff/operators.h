/* What diff knows of operators by name, as data. */
#ifndef ANALYSIS_DIFF_OPERATORS_H
#define ANALYSIS_DIFF_OPERATORS_H

#include "graph/model.h"

typedef struct family_name {
    char text[48];
} family_name;

/* A name that the operator's kin in other formats share: "mul" for Mul, MUL and aten.mul.Tensor. */
family_name operator_family(const node *n);
bool is_of_family(const node *n, const char *family);
bool family_commutes(const family_name *family);

/* For two versions of one operator: what the newer computes differently from the same attributes
 * and inputs; or NULL. `rank` is that of the first input. */
const char *changed_meaning(const model *m, const node *a, const node *b, int rank);

#endif
