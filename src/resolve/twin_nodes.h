/* Large graphs repeat a few kinds of node many times. One that is in every respect like an earlier
 * one takes that one's facts, and needs no plan of its own. */
#ifndef RESOLVE_TWIN_NODES_H
#define RESOLVE_TWIN_NODES_H

#include "dialects/plan.h"
#include "resolve/facts.h"

typedef struct twin {
    node_facts facts;
    const slot *results; /* One per output of the node. */
} twin;

enum { LONGEST_TWIN_KEY = 96 };

/* All that an ONNX rule can see of a node without making its plan particular. */
typedef struct twin_key {
    size_t length; /* 0 if the node has no twins. */
    uint64_t words[LONGEST_TWIN_KEY];
} twin_key;

/* A zeroed one is empty. */
typedef struct twin_table {
    name_map numbers;
    LIST_OF(twin) twins;
} twin_table;

void twin_key_of(const model *m, const node *n, const value_source *source, twin_key *out);
/* NULL if there is none. */
const twin *twin_find(const twin_table *table, const twin_key *key);
/* Does nothing for a plan that is particular to its node. False when out of memory. */
bool twin_remember(twin_table *table, arena *a, const twin_key *key, const node *n,
                   const plan *made, const node_facts *known);

#endif
