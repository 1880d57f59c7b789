#include <ctype.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/pt2/reader.h"

dtype pt2_dtype(int64_t number)
{
    /* The schema's own numbers, which are not those of torch's C++ enum. */
    static const dtype DTYPES[] = {
        [1] = DTYPE_UINT8,
        [2] = DTYPE_INT8,
        [3] = DTYPE_INT16,
        [4] = DTYPE_INT32,
        [5] = DTYPE_INT64,
        [6] = DTYPE_FLOAT16,
        [7] = DTYPE_FLOAT32,
        [8] = DTYPE_FLOAT64,
        [10] = DTYPE_COMPLEX64,
        [11] = DTYPE_COMPLEX128,
        [12] = DTYPE_BOOL,
        [13] = DTYPE_BFLOAT16,
        [28] = DTYPE_UINT16,
        [29] = DTYPE_FLOAT8_E4M3FN,
        [30] = DTYPE_FLOAT8_E5M2,
        [31] = DTYPE_FLOAT8_E4M3FNUZ,
        [32] = DTYPE_FLOAT8_E5M2FNUZ,
        [33] = DTYPE_FLOAT8_E8M0FNU,
        [34] = DTYPE_UINT32,
        [35] = DTYPE_UINT64,
    };
    return (uint64_t)number < COUNT_OF(DTYPES) ? DTYPES[number] : DTYPE_UNKNOWN;
}

static bool is_filler(bytes word)
{
    static const char *const WORDS[] = {"Mul",         "Integer", "Symbol", "positive",
                                        "nonnegative", "integer", "True"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (bytes_equal(word, WORDS[i]))
            return true;
    return false;
}

/* Sizes are spelled "2*s0" or "Mul(Integer(2), Symbol('s0', positive=True, integer=True))". Either
 * way, a product is its numbers and symbols multiplied. All other expressions are unknown. */
static nnprobe_status read_product(pt2_reader *r, const char *expression, dim *out)
{
    static const char PUNCTUATION[] = "(),'=* ";
    *out = strstr(expression, "**") || !expression[0] ? DIM_UNKNOWN : 1;
    for (const char *at = expression; *out != DIM_UNKNOWN && *(at += strspn(at, PUNCTUATION));) {
        bytes word = {(const uint8_t *)at, strcspn(at, PUNCTUATION)};
        size_t letters = isalpha(word.data[0]) ? 1 : 0;
        bool ends_in_number =
            word.size > letters && strspn(at + letters, "0123456789") == word.size - letters;
        dim factor = is_filler(word) ? 1 : DIM_UNKNOWN;
        if (ends_in_number && letters > 0)
            TRY(model_symbol(r->m, word, &factor, r->err));
        else if (ends_in_number)
            factor = strtoll(at, NULL, 10);
        *out = factor == DIM_UNKNOWN ? factor : dim_multiply(*out, factor);
        at += word.size;
    }
    return NNPROBE_OK;
}

/* A size's hint is what it was for the example input. */
static nnprobe_status read_sizes(pt2_reader *r, json_object *sizes, value *v)
{
    shape hints = v->shape = (shape){0};
    for (size_t i = 0; i < json_length(sizes); i++) {
        json_object *expression = json_member(json_at(sizes, i), "as_expr");
        json_object *number = expression ? json_member(expression, "hint") : json_at(sizes, i);
        dim hint = json_integer(json_member(number, "as_int"), -1);
        dim size = hint = hint < 0 ? DIM_UNKNOWN : hint;
        if (expression)
            TRY(read_product(r, json_text(json_member(expression, "expr_str"), ""), &size));
        TRY(shape_append(&v->shape, size, r->err));
        TRY(shape_append(&hints, hint, r->err));
    }
    if (!shape_is_known(&v->shape) && shape_is_known(&hints))
        TRY_ALLOC(v->default_shape = arena_copy(&r->m->arena, &hints, 1, sizeof hints), r->err);
    return NNPROBE_OK;
}

static nnprobe_status read_count(pt2_reader *r, json_object *count, dim *out)
{
    json_object *expression = json_member(count, "as_expr");
    if (expression)
        return read_product(r, json_text(json_member(expression, "expr_str"), ""), out);
    *out = json_integer(json_member(count, "as_int"), -1);
    *out = *out < 0 ? DIM_UNKNOWN : *out;
    return NNPROBE_OK;
}

static nnprobe_status read_view(pt2_reader *r, json_object *meta, value *v)
{
    json_object *strides = json_member(meta, "strides");
    if (json_length(strides) != (size_t)v->shape.rank)
        return NNPROBE_OK;
    storage_view *view = ARENA_NEW(&r->m->arena, storage_view, 1);
    TRY_ALLOC(v->view = view, r->err);
    view->strides.rank = v->shape.rank;
    for (int i = 0; i < v->shape.rank; i++)
        TRY(read_count(r, json_at(strides, (size_t)i), &view->strides.dims[i]));
    return read_count(r, r->states_offsets ? json_member(meta, "storage_offset") : NULL,
                      &view->offset);
}

nnprobe_status pt2_describe(pt2_reader *r, json_object *graph_source, value *v)
{
    static const struct {
        const char *table;
        dtype type;
    } SCALARS[] = {{"sym_int_values", DTYPE_INT64},
                   {"sym_bool_values", DTYPE_BOOL},
                   {"sym_float_values", DTYPE_FLOAT64},
                   {"custom_obj_values", DTYPE_OPAQUE}};
    json_object *meta = json_member(json_member(graph_source, "tensor_values"), v->name);
    if (meta) {
        v->dtype = pt2_dtype(json_integer(json_member(meta, "dtype"), 0));
        TRY(read_sizes(r, json_member(meta, "sizes"), v));
        return read_view(r, meta, v);
    }
    for (size_t i = 0; i < COUNT_OF(SCALARS); i++) {
        if (json_member(json_member(graph_source, SCALARS[i].table), v->name)) {
            v->dtype = SCALARS[i].type;
            v->shape.rank = 0;
        }
    }
    return NNPROBE_OK;
}
