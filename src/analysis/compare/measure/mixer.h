/* Whole runs of the candidate with some segments changed, held against the reference's outputs.
 * Several such mixes advance together, and share all that they compute alike. */
#ifndef ANALYSIS_COMPARE_MEASURE_MIXER_H
#define ANALYSIS_COMPARE_MEASURE_MIXER_H

#include "analysis/compare/measure/lookouts.h"
#include "analysis/compare/measure/mix_step.h"
#include "analysis/compare/measure/schedule.h"
#include "analysis/outputs/divergence.h"

typedef struct mixer {
    arena arena;
    schedule schedule;
    stage stage;
    thread_pool *pool;
    pthread_mutex_t tape_lock;
    struct mix_desk *desks; /* One for each thread, and then the caller's own. */
    size_t *waiting;        /* Scratch, for mixes. */
    lookout_list lookouts;
    divergence *divergences; /* By mix, for a lookout that ranks by KL; NULL unless it is set. */
    size_t *lookout_of;      /* By pair; SIZE_MAX for none. */
    size_t mix_count, sample_count;
    size_t base_count; /* The first mixes, which the others resemble; 1 unless it is set. */
    /* By mix, then by pair or by lookout. */
    mix_step *steps;
    struct mix_result *results;
    error_sums *sums;
} mixer;

/* The caller frees it even on failure, and fills in the steps before the first sample. */
nnprobe_status mixer_create(const pairing *p, const binding *b, size_t mix_count, thread_pool *pool,
                            mixer *out, nnprobe_error *err);
void mixer_free(mixer *m);
nnprobe_status mixer_add(mixer *m, const sample *s, nnprobe_error *err);

static inline mix_step *mixer_steps(const mixer *m, size_t mix)
{
    return m->steps + mix * m->schedule.pairing->pairs.count;
}

/* What one mix gains over another where it gains the most, with both SQNRs there. */
typedef struct regain {
    double db, before_db, after_db;
    size_t samples;
} regain;

/* NaN throughout if nothing is watched. */
regain mixer_regain(const mixer *m, size_t from, size_t to, bool counts_choices);
/* Of the worst watched tensor that is no choice. */
double mixer_sqnr_db(const mixer *m, size_t mix);

#endif
