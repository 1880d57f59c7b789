/* What the search and its proposals share. A reading is one way to take one site: cut against a
 * partner, or left uncut with the values that the candidate computes from earlier readings. */
#ifndef ANALYSIS_COMPARE_PAIRING_READING_H
#define ANALYSIS_COMPARE_PAIRING_READING_H

#include "analysis/compare/pairing/partners.h"

typedef struct site {
    region region;                    /* Back to the sites before it. */
    size_t first_reader, last_reader; /* Of the sites whose regions read it. */
    size_t slot;                      /* Where a path keeps its reading until then. */
    /* The partner that the outputs' binding or the user's map gives it; or NO_VALUE. */
    value_id partner;
    const tensor_link *link; /* From the binding; or NULL. */
    const quantization *fitted;
    bool stays_uncut;   /* By the map. */
    bool feeds_blocked; /* A node that cannot run reads it. */
} site;

typedef struct reading {
    const site *site;
    pair *cut; /* NULL if it is uncut. */
    bool has_regions;
    /* Of a cut: the reading that it was cut from. NULL for an input. */
    struct reading *uncut;
    struct reading **inputs; /* Of an uncut one: by leaf of the site's region. */
    tensor *values;          /* Of an uncut one, by probe; NULL once no path needs them. */
    lineage lineage;
    double cost;
    /* Of a cut that agrees: what to try if the first site that reads it does not. */
    struct reading *fallback;
    bool is_loose;   /* Then the uncut reading is worth a try too. */
    bool is_pending; /* No site has read it yet. */
    bool is_retracted;
    bool is_confirmed; /* Uncut, but a cut that is computed from it agrees. */
    size_t mark;
} reading;

typedef struct reading_list {
    reading **items;
    size_t count, capacity;
} reading_list;

/* The best agreement that any path has found at the current site. */
typedef struct best_so_far {
    value_id partner;
    double error;
} best_so_far;

typedef struct proposer {
    scout *scout;
    arena *kept;
    const logger *log;
    /* Scratch, by the candidate's value and by the reference's. */
    const pair **stops;
    bool *is_partner;
    size_t mark;
    /* Links that are not SAME and have agreed, the latest last. */
    LIST_OF(const tensor_link *) known_links;
    best_so_far best;
} proposer;

/* Computes the values of an uncut reading from its inputs. */
nnprobe_status reading_compute(proposer *w, reading *r, nnprobe_error *err);
/* A cut of it that has no regions yet. NULL when out of memory. */
reading *reading_cut(proposer *w, reading *uncut, value_id partner, const tensor_link *link);
/* Finds a cut's regions and sources. */
nnprobe_status reading_complete(proposer *w, reading *cut, nnprobe_error *err);
/* Measures a cut on the probes, and sets its `agreed`. *error is residual_error. */
nnprobe_status reading_measure(proposer *w, reading *cut, double *error, nnprobe_error *err);

/* The ways to go on from an uncut reading, each with its cost. `is_settled` says that one of them
 * agrees under the simplest link. */
nnprobe_status propose(proposer *w, reading *uncut, arena *a, reading_list *out, bool *is_settled,
                       nnprobe_error *err);

typedef struct link_list {
    tensor_link *items;
    size_t count, capacity;
} link_list;

/* For a cut that disagrees under its SAME link: richer ones that fit its values, simplest first,
 * and others that its place suggests even though they do not. */
nnprobe_status propose_links(proposer *w, reading *cut, const tensor *values, arena *a,
                             link_list *fitting, link_list *suggested, nnprobe_error *err);

#endif
