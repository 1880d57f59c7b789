/* Sparse weights are a tree with one level per dimension, and then one per blocked dimension.
 * A level is either dense, or lists its children as compressed rows do. */
#include "base/numbers.h"
#include "formats/tflite/reader.h"

enum { MAX_LEVELS = 2 * MAX_RANK };

typedef struct level {
    bool is_dense;
    int64_t size, stride; /* Of its index, in the dense tensor. */
    fb_vector segments, indices;
} level;

typedef struct sparse_tree {
    size_t count;
    level levels[MAX_LEVELS];
} sparse_tree;

typedef struct expansion {
    const sparse_tree *tree;
    tensor stored, dense;
    int64_t visits_left; /* Segments that overlap would repeat work without end. */
    nnprobe_error *err;
} expansion;

/* `branch` counts the nodes of the level above, and `place` is its offset in the dense tensor. */
static nnprobe_status expand(expansion *e, size_t depth, int64_t branch, int64_t place)
{
    if (e->visits_left-- == 0)
        return error_invalid(e->err, "its sparse segments overlap");
    if (depth == e->tree->count) {
        if ((size_t)branch >= tensor_count(&e->stored))
            return error_invalid(e->err, "it has fewer values than sparse indices");
        memcpy(tensor_at(&e->dense, (size_t)place), tensor_at(&e->stored, (size_t)branch),
               dtype_size(e->dense.dtype));
        return NNPROBE_OK;
    }
    const level *l = &e->tree->levels[depth];
    int64_t first, end;
    if (l->is_dense) {
        if (__builtin_mul_overflow(branch + 1, l->size, &end))
            return error_invalid(e->err, "it has fewer values than sparse indices");
        first = end - l->size;
    } else {
        if ((size_t)branch + 1 >= l->segments.count)
            return error_invalid(e->err, "it has too few sparse segments");
        first = fb_integer_at(l->segments, (size_t)branch);
        end = fb_integer_at(l->segments, (size_t)branch + 1);
        if (first < 0 || end < first || (size_t)end > l->indices.count)
            return error_invalid(e->err, "a sparse segment is out of range");
    }
    for (int64_t child = first; child < end; child++) {
        int64_t index = l->is_dense ? child - first : fb_integer_at(l->indices, (size_t)child);
        if (index < 0 || index >= l->size)
            return error_invalid(e->err, "the sparse index %lld is out of range", (long long)index);
        TRY(expand(e, depth + 1, child, place + index * l->stride));
    }
    return NNPROBE_OK;
}

static nnprobe_status decode_sparse(const constant *self, dtype type, const shape *s, tensor *out,
                                    nnprobe_error *err)
{
    expansion e = {.tree = self->detail, .err = err};
    e.visits_left = ((int64_t)shape_count(s) + 1) * (MAX_LEVELS + 1);
    TRY(tensor_new(type, s, &e.dense, err));
    memset(e.dense.data, 0, tensor_bytes(&e.dense));
    shape flat = {1, {(dim)(self->stored.size * 8 / dtype_bits(type))}};
    nnprobe_status status = tensor_from_bytes(type, &flat, self->stored, &e.stored, err);
    if (status == NNPROBE_OK && shape_count(s) > 0)
        status = expand(&e, 0, 0, 0);
    if (status == NNPROBE_OK)
        *out = tensor_share(&e.dense);
    tensor_release(&e.stored);
    tensor_release(&e.dense);
    return status;
}

static fb_vector index_vector(fb_reader *fb, fb_table table, uint32_t slot)
{
    /* The members of the union SparseIndexVector, each a table with one field. */
    static const schema_type TYPES[] = {SCHEMA_INT32, SCHEMA_UINT16, SCHEMA_UINT8};
    size_t member = (size_t)fb_integer(fb, table, slot - 1, SCHEMA_UINT8, 0) - 1;
    if (member >= COUNT_OF(TYPES))
        return (fb_vector){0};
    return fb_list(fb, fb_child(fb, table, slot), 0, TYPES[member]);
}

/* Gives each level the size and stride of its axis. A blocked axis is split between two levels. */
static bool place_levels(sparse_tree *tree, const shape *s, fb_vector order, fb_vector block_map)
{
    size_t rank = (size_t)s->rank;
    level *of_axis[MAX_LEVELS] = {0};
    int64_t strides[MAX_RANK];
    shape_strides(s, strides);
    for (size_t i = 0; i < tree->count; i++) {
        size_t axis = (size_t)fb_integer_at(order, i);
        if (axis >= tree->count || of_axis[axis])
            return false;
        of_axis[axis] = &tree->levels[i];
        if (axis < rank) {
            tree->levels[i].size = s->dims[axis];
            tree->levels[i].stride = strides[axis];
        }
    }
    for (size_t i = rank; i < tree->count; i++) {
        size_t axis = (size_t)fb_integer_at(block_map, i - rank);
        level *block = of_axis[i];
        if (axis >= rank || block->size <= 0 || of_axis[axis]->size % block->size != 0 ||
            shape_count(s) == 0)
            return false;
        block->stride = of_axis[axis]->stride;
        of_axis[axis]->size /= block->size;
        of_axis[axis]->stride *= block->size;
    }
    return true;
}

nnprobe_status tflite_read_sparsity(tflite_reader *r, fb_table sparsity, value *v, constant *c)
{
    fb_reader *fb = r->fb;
    fb_vector order =
        fb_list(fb, sparsity, TFLITE_SPARSITY_PARAMETERS_TRAVERSAL_ORDER, SCHEMA_INT32);
    fb_vector block_map = fb_list(fb, sparsity, TFLITE_SPARSITY_PARAMETERS_BLOCK_MAP, SCHEMA_INT32);
    fb_vector tables = fb_list(fb, sparsity, TFLITE_SPARSITY_PARAMETERS_DIM_METADATA, SCHEMA_TABLE);
    TRY(fb->status);
    if (order.count > MAX_LEVELS || order.count != tables.count ||
        order.count != (size_t)v->shape.rank + block_map.count)
        return error_invalid(r->err, "its sparse layout does not fit its rank");
    sparse_tree *tree = ARENA_NEW(&r->m->arena, sparse_tree, 1);
    TRY_ALLOC(tree, r->err);
    tree->count = order.count;
    for (size_t i = 0; i < tree->count; i++) {
        fb_table table = fb_child_at(fb, tables, i);
        tree->levels[i] = (level){
            .is_dense = fb_integer(fb, table, TFLITE_DIMENSION_METADATA_FORMAT, SCHEMA_INT8, 0) ==
                        TFLITE_DIMENSION_DENSE,
            .size = fb_integer(fb, table, TFLITE_DIMENSION_METADATA_DENSE_SIZE, SCHEMA_INT32, 0),
            .segments = index_vector(fb, table, TFLITE_DIMENSION_METADATA_ARRAY_SEGMENTS),
            .indices = index_vector(fb, table, TFLITE_DIMENSION_METADATA_ARRAY_INDICES)};
    }
    TRY(fb->status);
    if (!place_levels(tree, &v->shape, order, block_map))
        return error_invalid(r->err, "its sparse layout does not fit its shape");
    c->decode = decode_sparse;
    c->detail = tree;
    return model_format_property(r->m, &v->metadata, "layout", r->err, "sparse");
}
