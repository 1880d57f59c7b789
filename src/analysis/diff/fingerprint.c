#include "analysis/diff/fingerprint.h"

#include <xxhash.h>

static uint64_t hash_array(uint64_t hash, const void *items, size_t count, size_t size)
{
    return hash_mix(hash, count > 0 ? XXH3_64bits(items, count * size) : 0);
}

uint64_t hash_string(const char *string)
{
    return hash_array(0, string, strlen(string), 1);
}

uint64_t hash_shape(const shape *s)
{
    uint64_t hash = (uint64_t)s->rank;
    for (int i = 0; i < s->rank; i++)
        hash = hash_mix(hash, (uint64_t)(dim_is_known(s->dims[i]) ? s->dims[i] : DIM_UNKNOWN));
    return hash;
}

uint64_t hash_quantization(const quantization *q)
{
    if (!q)
        return 0;
    uint64_t hash = hash_mix(q->storage, (uint64_t)q->block_size);
    hash = hash_mix(hash, q->count > 1 ? (uint64_t)q->axis : 0);
    hash = hash_array(hash, q->scales, q->count, sizeof *q->scales);
    return hash_array(hash, q->zero_points, q->count, sizeof *q->zero_points);
}

static bool add_strings(const value *v, uint64_t *hash)
{
    arena scratch = {0};
    bytes *items;
    nnprobe_error ignored;
    bool loads = value_load_strings(v, &scratch, &items, &ignored) == NNPROBE_OK;
    for (size_t i = 0; loads && i < shape_count(&v->shape); i++)
        *hash = hash_array(*hash, items[i].data, items[i].size, 1);
    arena_free(&scratch);
    return loads;
}

static bool add_numbers(const value *v, uint64_t *hash)
{
    tensor loaded;
    nnprobe_error ignored;
    if (value_load(v, &loaded, &ignored) != NNPROBE_OK)
        return false;
    *hash = hash_array(*hash, loaded.data, tensor_bytes(&loaded), 1);
    tensor_release(&loaded);
    return true;
}

fingerprint fingerprint_of(const model *m, const value *v)
{
    fingerprint print = {PRINT_TAKEN, hash_mix(v->dtype, hash_shape(&v->shape))};
    if (!(v->dtype == DTYPE_STRING ? add_strings(v, &print.hash) : add_numbers(v, &print.hash))) {
        /* Data in an encoding that nnprobe lacks can still be told equal or not. */
        bytes stored = v->constant ? v->constant->stored : (bytes){0};
        print.hash = hash_array(print.hash, stored.data, stored.size, 1);
        print.state = stored.size > 0 ? PRINT_TAKEN : PRINT_UNREADABLE;
    }
    enum { WORTH_EVICTING = 1 << 20 };
    if (v->constant && v->constant->stored.size >= WORTH_EVICTING)
        model_evict(m, v);
    return print;
}

/* Where a node names its arguments, a list that mixes numbers and inputs spells both as words. */
static uint64_t hash_word(const model *m, const node *n, const char *word)
{
    for (size_t i = 0; n->input_names && i < n->inputs.count; i++)
        if (n->inputs.items[i] != NO_VALUE &&
            strcmp(model_value(m, n->inputs.items[i])->name, word) == 0)
            return i;
    return hash_string(word);
}

uint64_t hash_attribute(const model *m, const node *n, const attribute *a)
{
    uint64_t hash = hash_mix(a->kind, a->is_reference);
    switch (a->kind) {
    case ATTRIBUTE_NONE:
    case ATTRIBUTE_GRAPH: break;
    case ATTRIBUTE_INTS: return hash_array(hash, a->ints, a->count, sizeof *a->ints);
    case ATTRIBUTE_FLOATS: return hash_array(hash, a->floats, a->count, sizeof *a->floats);
    case ATTRIBUTE_BYTES: return hash_array(hash, a->bytes, a->count, 1);
    case ATTRIBUTE_TENSOR: return hash_mix(hash, fingerprint_of(m, a->tensor).hash);
    case ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < a->count; i++)
            hash = hash_mix(hash, a->is_list ? hash_word(m, n, a->strings[i])
                                             : hash_string(a->strings[i]));
        break;
    }
    return hash;
}
