#include "analysis/diff/align.h"

#include <stdlib.h>

typedef struct candidate {
    uint64_t key;
    int side;
    step *step;
} candidate;

typedef struct candidate_list {
    candidate *items;
    size_t count;
} candidate_list;

typedef struct aligner {
    outline *sides[2];
    step **pairs; /* The first side's halves, in the order in which they were found. */
    size_t pair_count;
    candidate_list everywhere, nearby;
    value_id *tensor_marks[2]; /* By value_id: equal, and not 0, for tensors that partners read. */
} aligner;

/* What to do where more than one step of a side has the same key. */
typedef enum tie_rule { LEAVE_TIES, PAIR_TIES } tie_rule;

static void spread(aligner *w, size_t first_pair, likeness loosest, tie_rule ties);

static void pair_up(aligner *w, step *a, step *b)
{
    a->partner = b;
    b->partner = a;
    w->pairs[w->pair_count++] = a;
}

static int by_key_and_place(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    if (a->side != b->side)
        return a->side - b->side;
    return (a->step->place > b->step->place) - (a->step->place < b->step->place);
}

/* With `follows`, a pair's like neighbours are paired before the next tie is broken, so that twin
 * branches do not get crossed. */
static void pair_in_order(aligner *w, const candidate *a, const candidate *b, const candidate *end,
                          bool follows)
{
    for (const candidate *a_end = b; a < a_end && b < end;) {
        if (a->step->partner) {
            a++;
        } else if (b->step->partner) {
            b++;
        } else {
            pair_up(w, a->step, b->step);
            if (follows)
                spread(w, w->pair_count - 1, LIKE_ALL, LEAVE_TIES);
        }
    }
}

/* Empties the list. */
static void pair_equal_keys(aligner *w, candidate_list *list, tie_rule ties, bool follows)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, by_key_and_place);
    const candidate *end = list->items + list->count;
    for (const candidate *first = list->items, *next = first; first < end; first = next) {
        const candidate *second = first;
        for (; next < end && next->key == first->key; next++)
            second += next->side == 0;
        if (ties == PAIR_TIES || next - first == 2)
            pair_in_order(w, first, second, next, follows);
    }
    list->count = 0;
}

static void offer(candidate_list *list, int side, step *s, uint64_t key)
{
    if (!s->partner)
        list->items[list->count++] = (candidate){key, side, s};
}

static void pair_anywhere(aligner *w, likeness like, tie_rule ties)
{
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < w->sides[side]->steps.count; i++) {
            step *s = w->sides[side]->steps.items[i];
            /* Without constants, its contents do not say where a step belongs. */
            if (like != LIKE_CONTENTS || s->has_constants)
                offer(&w->everywhere, side, s, s->labels[like]);
        }
    }
    pair_equal_keys(w, &w->everywhere, ties, ties == PAIR_TIES);
}

static void pair_makers(aligner *w, const step *a, likeness like)
{
    for (size_t i = 0; i < a->operands.count; i++) {
        step *first = a->operands.items[i].from.step;
        step *second = step_operand(a->partner, i).from.step;
        if (first && second && !first->partner && !second->partner &&
            first->labels[like] == second->labels[like])
            pair_up(w, first, second);
    }
}

static void pair_readers(aligner *w, const step *a, likeness like, tie_rule ties)
{
    for (int side = 0; side < 2; side++) {
        const step *s = side == 0 ? a : a->partner;
        for (size_t i = 0; i < s->readers.count; i++) {
            reader r = s->readers.items[i];
            size_t port = r.step->operands.items[r.position].from.port;
            offer(&w->nearby, side, r.step,
                  hash_mix(hash_mix(r.step->labels[like], r.position), port));
        }
    }
    pair_equal_keys(w, &w->nearby, ties, false);
}

/* Pairs the neighbours of the pairs from `first_pair` on, and theirs in turn. */
static void spread(aligner *w, size_t first_pair, likeness loosest, tie_rule ties)
{
    for (size_t i = first_pair; i < w->pair_count; i++) {
        for (likeness like = LIKE_ALL; like <= loosest; like++) {
            pair_makers(w, w->pairs[i], like);
            pair_readers(w, w->pairs[i], like, LEAVE_TIES);
        }
        for (likeness like = LIKE_ALL; ties == PAIR_TIES && like <= loosest; like++)
            pair_readers(w, w->pairs[i], like, PAIR_TIES);
    }
}

enum { GAP_LIMIT = 24 };

typedef struct gap {
    step *steps[GAP_LIMIT];
    size_t count;
} gap;

static void add_readers(gap *g, const step *s)
{
    for (size_t i = 0; i < s->readers.count && g->count < GAP_LIMIT; i++) {
        step *next = s->readers.items[i].step;
        bool is_new = !next->partner;
        for (size_t k = 0; is_new && k < g->count; k++)
            is_new = g->steps[k] != next;
        if (is_new)
            g->steps[g->count++] = next;
    }
}

/* The unpaired steps that follow `s`, the nearest first. */
static gap gap_after(const step *s)
{
    gap g = {0};
    add_readers(&g, s);
    for (size_t i = 0; i < g.count; i++)
        add_readers(&g, g.steps[i]);
    return g;
}

/* Finds the nearest like steps past those that were added or removed after a pair. */
static bool bridge_gap(aligner *w, const step *a, likeness like)
{
    gap first = gap_after(a), second = gap_after(a->partner);
    for (size_t distance = 0; distance + 1 < first.count + second.count; distance++) {
        for (size_t i = 0; i <= distance && i < first.count; i++) {
            size_t k = distance - i;
            if (k < second.count && first.steps[i]->labels[like] == second.steps[k]->labels[like]) {
                pair_up(w, first.steps[i], second.steps[k]);
                return true;
            }
        }
    }
    return false;
}

static void bridge_gaps(aligner *w, likeness like)
{
    for (size_t i = 0; i < w->pair_count; i++)
        for (int tries = 0; tries < GAP_LIMIT && bridge_gap(w, w->pairs[i], like); tries++)
            spread(w, w->pair_count - 1, LIKE_OPERATOR, LEAVE_TIES);
}

typedef enum end_clue { BY_NAME, BY_FORM, BY_POSITION } end_clue;

/* Callers must be able to tell inputs and outputs apart, so what the nodes do has no say. */
static void pair_ends(aligner *w, end_clue clue)
{
    for (int side = 0; side < 2; side++) {
        const outline *o = w->sides[side];
        for (size_t i = 0; i < o->steps.count; i++) {
            step *s = o->steps.items[i];
            if (!s->is_known_by_name || (clue != BY_NAME && s->kind == STEP_TENSOR))
                continue;
            uint64_t keys[] = {hash_string(outline_name(o, s->value)), s->labels[LIKE_FORM], 0};
            offer(&w->everywhere, side, s, hash_mix(s->kind, keys[clue]));
        }
    }
    pair_equal_keys(w, &w->everywhere, clue == BY_POSITION ? PAIR_TIES : LEAVE_TIES, false);
}

/* Pairs steps whose first operand is a constant that partners read, such as assertions on it. */
static void pair_by_constants(aligner *w)
{
    for (size_t i = 0; i < w->pair_count; i++) {
        const step *a = w->pairs[i];
        for (size_t k = 0; k < a->operands.count; k++) {
            operand first = a->operands.items[k], second = step_operand(a->partner, k);
            if (first.value != NO_VALUE && second.value != NO_VALUE)
                w->tensor_marks[0][first.value] = w->tensor_marks[1][second.value] =
                    first.value + 1;
        }
    }
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < w->sides[side]->steps.count; i++) {
            step *s = w->sides[side]->steps.items[i];
            operand read = step_operand(s, 0);
            if (read.value != NO_VALUE && !read.from.step && w->tensor_marks[side][read.value])
                offer(&w->everywhere, side, s,
                      hash_mix(s->labels[LIKE_FORM], (uint64_t)w->tensor_marks[side][read.value]));
        }
    }
    pair_equal_keys(w, &w->everywhere, PAIR_TIES, false);
}

static void label_surroundings(const outline *o)
{
    for (size_t place = 0; place < o->steps.count; place++) {
        step *s = o->steps.items[place];
        uint64_t hash = s->labels[LIKE_CONTENTS];
        for (size_t i = 0; i < s->operands.count; i++) {
            source from = s->operands.items[i].from;
            if (from.step)
                hash = hash_mix(hash + i, from.step->labels[LIKE_UPSTREAM] + from.port);
        }
        s->labels[LIKE_UPSTREAM] = hash;
    }
    for (size_t place = o->steps.count; place-- > 0;) {
        step *s = o->steps.items[place];
        uint64_t downstream = 0, all = 0;
        for (size_t i = 0; i < s->readers.count; i++) {
            reader r = s->readers.items[i];
            downstream += hash_mix(r.step->labels[LIKE_DOWNSTREAM], r.position);
            all += hash_mix(r.step->labels[LIKE_ALL], r.position);
        }
        s->labels[LIKE_DOWNSTREAM] = hash_mix(s->labels[LIKE_CONTENTS], downstream);
        s->labels[LIKE_ALL] = hash_mix(s->labels[LIKE_UPSTREAM], all);
    }
}

static void pair_steps(aligner *w)
{
    for (end_clue clue = BY_NAME; clue <= BY_POSITION; clue++)
        pair_ends(w, clue);
    for (size_t i = 0; i < w->pair_count; i++)
        w->pairs[i]->labels[LIKE_CONTENTS] = w->pairs[i]->partner->labels[LIKE_CONTENTS] = i;
    label_surroundings(w->sides[0]);
    label_surroundings(w->sides[1]);
    pair_anywhere(w, LIKE_ALL, LEAVE_TIES);
    spread(w, 0, LIKE_ALL, LEAVE_TIES);
    pair_anywhere(w, LIKE_ALL, PAIR_TIES);
    pair_anywhere(w, LIKE_UPSTREAM, LEAVE_TIES);
    pair_anywhere(w, LIKE_DOWNSTREAM, LEAVE_TIES);
    spread(w, 0, LIKE_CONTENTS, LEAVE_TIES);
    pair_anywhere(w, LIKE_CONTENTS, LEAVE_TIES);
    spread(w, 0, LIKE_FORM, LEAVE_TIES);
    spread(w, 0, LIKE_OPERATOR, LEAVE_TIES);
    spread(w, 0, LIKE_OPERATOR, PAIR_TIES);
    bridge_gaps(w, LIKE_FORM);
    bridge_gaps(w, LIKE_OPERATOR);
    pair_by_constants(w);
}

nnprobe_status align(outline *a, outline *b, nnprobe_error *err)
{
    aligner w = {{a, b}};
    size_t room = a->steps.count + b->steps.count;
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < w.sides[side]->steps.count; i++)
            room += w.sides[side]->steps.items[i]->readers.count;
    arena scratch = {0};
    w.pairs = ARENA_NEW(&scratch, step *, a->steps.count);
    w.everywhere.items = ARENA_NEW(&scratch, candidate, a->steps.count + b->steps.count);
    w.nearby.items = ARENA_NEW(&scratch, candidate, room);
    for (int side = 0; side < 2; side++)
        w.tensor_marks[side] =
            ARENA_NEW(&scratch, value_id, w.sides[side]->survey.model->values.count);
    bool has_room =
        w.tensor_marks[0] && w.tensor_marks[1] && w.pairs && w.everywhere.items && w.nearby.items;
    if (has_room)
        pair_steps(&w);
    arena_free(&scratch);
    return has_room ? NNPROBE_OK : error_no_memory(err);
}
