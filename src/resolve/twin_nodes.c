#include "resolve/twin_nodes.h"

/* Where little repeats, the table stops growing. */
enum { MOST_TWINS = 4096 };

static bool add_words(twin_key *key, const void *words, size_t count)
{
    if (count > LONGEST_TWIN_KEY - key->length)
        return false;
    for (size_t i = 0; i < count; i++)
        memcpy(&key->words[key->length++], (const uint64_t *)words + i, sizeof(uint64_t));
    return true;
}

static bool add_word(twin_key *key, uint64_t word)
{
    return add_words(key, &word, 1);
}

/* Names are compared by address, since the reader keeps one copy of each. */
static bool add_attribute(twin_key *key, const attribute *a)
{
    bool has_numbers = a->kind == ATTRIBUTE_INTS || a->kind == ATTRIBUTE_FLOATS;
    return has_numbers && !a->is_reference && add_word(key, (uintptr_t)a->name) &&
           add_word(key, a->count << 8 | a->kind << 1 | a->is_list) &&
           add_words(key, a->bytes, a->count);
}

static bool add_input(twin_key *key, const model *m, value_id id, const value_source *source)
{
    if (id == NO_VALUE)
        return add_word(key, UINT64_MAX);
    operand known = source->describe(source->context, id);
    const value *v = model_value(m, id);
    int rank = known.shape->rank;
    uint64_t flags = known.is_constant | (v->producer != NULL) << 1;
    return !known.contents && !v->quantization && rank != RANK_UNKNOWN &&
           add_word(key, (uint64_t)known.dtype << 16 | (uint64_t)rank << 8 | flags) &&
           add_words(key, known.shape->dims, (size_t)rank);
}

void twin_key_of(const model *m, const node *n, const value_source *source, twin_key *out)
{
    const uint64_t head[] = {(uintptr_t)n->op,    (uintptr_t)n->domain, (uint64_t)n->version,
                             n->attributes.count, n->inputs.count,      n->outputs.count};
    out->length = 0;
    /* Other dialects' rules read what the file declares of a node's tensors. */
    bool fits = m->dialect == DIALECT_ONNX && m->custom_operators.count == 0 && !n->function &&
                add_words(out, head, sizeof head / sizeof *head);
    for (size_t i = 0; fits && i < n->attributes.count; i++)
        fits = add_attribute(out, &n->attributes.items[i]);
    for (size_t i = 0; fits && i < n->inputs.count; i++)
        fits = add_input(out, m, n->inputs.items[i], source);
    for (size_t i = 0; fits && i < n->outputs.count; i++)
        fits = add_word(out, n->outputs.items[i] != NO_VALUE);
    if (!fits)
        out->length = 0;
}

const twin *twin_find(const twin_table *table, const twin_key *key)
{
    if (key->length == 0)
        return NULL;
    int32_t number = name_map_find(&table->numbers, key->words, key->length * sizeof *key->words);
    return number < 0 ? NULL : &table->twins.items[number];
}

bool twin_remember(twin_table *table, arena *a, const twin_key *key, const node *n,
                   const plan *made, const node_facts *known)
{
    if (key->length == 0 || plan_is_particular(made) || table->twins.count == MOST_TWINS)
        return true;
    slot *results = ARENA_NEW(a, slot, n->outputs.count);
    const uint64_t *words = arena_copy(a, key->words, key->length, sizeof *words);
    if (!results || !words)
        return false;
    for (size_t i = 0; i < n->outputs.count; i++)
        if (plan_result(made, i))
            results[i] = *plan_result(made, i);
    return LIST_PUSH(a, &table->twins, ((twin){*known, results})) &&
           name_map_put(&table->numbers, a, words, key->length * sizeof *words,
                        (int32_t)table->twins.count - 1);
}
