/* The reference's tensors that one of the candidate's could be cut against, ranked by a look at
 * their values and by structure. Nothing here judges. */
#ifndef ANALYSIS_COMPARE_PAIRING_PARTNERS_H
#define ANALYSIS_COMPARE_PAIRING_PARTNERS_H

#include "analysis/compare/measure/rig.h"
#include "analysis/compare/policy.h"

/* A tensor of the reference that follows from the anchor. */
typedef struct descendant {
    value_id id;
    size_t layers, depth; /* On the way there. */
} descendant;

/* The probes, and what the search knows of the reference. */
typedef struct scout {
    arena arena;
    const pairing *pairing;
    stage stages[MOST_PROBES];
    size_t probe_count;
    rig rig;
    region_finder finders[SIDES];
    bool *is_claimed;    /* By the reference's value: some tensor has agreed with it. */
    bool *is_spent;      /* By its node: it is in the segment of such a tensor. */
    size_t *spent_users; /* By its value: so many of the first users are spent. */
    bool was_narrowed;   /* The last walk left users out. */
    bool was_shortened;  /* It left later blocks out. */
    /* The last walk, which the sites after one anchor share. */
    LIST_OF(descendant) reached;
    value_id anchor;
    size_t most_layers, most_depth;
    size_t *visits, visit;
} scout;

/* What a site has behind it, back to the last cuts. */
typedef struct lineage {
    const pair *source; /* The cut whose partner the reference computes last; NULL for none. */
    /* Along the longest way. */
    size_t layers, depth, steps;
    unsigned work;
    bool has_open_link; /* One of those cuts has a link that is not SAME. */
} lineage;

typedef struct option {
    value_id partner;
    tensor_link link;
    /* Against the untouched reference: as it is, and after the best line. */
    double error, line_error;
    double distance;  /* How unlike the two structures are. */
    bool is_expected; /* The layouts, or the source's link, call for its transpose. */
    bool is_parallel; /* It has as many layers behind it, and ends a step. */
    bool is_kin;
    bool is_reshaped; /* No order of its axes gives the site's shape. */
    bool is_blank;    /* Only zeros were seen, which agree by chance. */
} option;

typedef struct option_list {
    option *items;
    size_t count, capacity;
} option_list;

/* One site, with its real values on each probe. */
typedef struct question {
    value_id site;
    lineage lineage;
    const tensor *values;
    value_id only; /* The one partner to consider, or NO_VALUE. */
} question;

/* How many probes a model's activations leave room for. */
size_t probes_affordable(const flow *reference);
/* The caller frees it even on failure. */
nnprobe_status scout_create(const pairing *p, const sample_list *probes, thread_pool *pool,
                            scout *out, nnprobe_error *err);
void scout_free(scout *s);
/* Notes a cut that agrees. */
void scout_claim(scout *s, const pair *x);
/* A few tensors with as many elements, the most alike first. */
nnprobe_status partners_find(scout *s, const question *q, arena *a, option_list *out,
                             nnprobe_error *err);
/* A quick first try of that, for a question without `only`. `is_all` says that the other would
 * give the same. */
nnprobe_status partners_find_nearby(scout *s, const question *q, arena *a, option_list *out,
                                    bool *is_all, nnprobe_error *err);
/* The same for slices of larger ones, by `line_error`. */
nnprobe_status partners_find_slices(scout *s, const question *q, arena *a, option_list *out,
                                    nnprobe_error *err);

#endif
