#include "analysis/compare/measure/lookouts.h"

#include "analysis/compare/outputs/gauge.h"

static bool is_selected(const pairing *p, const pair *x)
{
    return p->flows[CANDIDATE]->values[pair_tensor(x, CANDIDATE)].is_selected;
}

nnprobe_status lookouts_find(const pairing *p, const binding *b, arena *a, lookout_list *out,
                             nnprobe_error *err)
{
    enum { OUTPUT = 1, BEFORE_CHOICE = 2, BY_KL = 4 };
    uint8_t *marks = ARENA_NEW(a, uint8_t, p->pairs.count);
    TRY_ALLOC(marks, err);
    *out = (lookout_list){0};
    for (const bond *at = b->bonds.items; at && at < b->bonds.items + b->bonds.count; at++) {
        value_id id = port_flat_value(&b->sides[CANDIDATE], at->ports[CANDIDATE]);
        const pair *x = id == NO_VALUE || at->is_unknown ? NULL : p->by_candidate[id];
        if (x)
            marks[x->index] |= OUTPUT | (ranks_by_kl(bond_kind(b, at)) ? BY_KL : 0);
    }
    for (size_t i = p->pairs.count; i-- > 0;) {
        const pair *x = p->pairs.items[i];
        for (size_t k = 0; k < pair_source_count(x) && marks[i] && is_selected(p, x); k++)
            if (x->sources[k])
                marks[x->sources[k]->index] |= BEFORE_CHOICE;
        if ((marks[i] & OUTPUT) || (marks[i] && !is_selected(p, x) && !pair_is_discrete(p, x)))
            TRY_ALLOC(
                LIST_PUSH(a, out,
                          ((lookout){x, marks[i] & OUTPUT, is_selected(p, x), marks[i] & BY_KL})),
                err);
    }
    return NNPROBE_OK;
}
