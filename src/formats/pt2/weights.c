/* Weights are raw storages listed in JSON from torch 2.9, and pickled dictionaries before. */
#include "base/numbers.h"
#include "formats/pt2/reader.h"
#include "wire/pickle.h"

/* Takes the message in r->err as the payload's problem, unless `status` is NNPROBE_OK. */
static nnprobe_status add_payload(pt2_reader *r, bytes name, pt2_payload payload,
                                  nnprobe_status status)
{
    if (status != NNPROBE_OK)
        TRY(model_string(r->m, bytes_of(r->err->message), &payload.problem, r->err));
    pt2_payload *kept = arena_copy(&r->m->arena, &payload, 1, sizeof payload);
    const char *key = arena_string(&r->scratch, name.data, name.size);
    TRY_ALLOC(kept && key &&
                  name_map_put(&r->payload_numbers, &r->scratch, key, name.size,
                               (int32_t)r->payloads.count) &&
                  LIST_PUSH(&r->scratch, &r->payloads, kept),
              r->err);
    return NNPROBE_OK;
}

static nnprobe_status append_size(shape *s, int64_t size, nnprobe_error *err)
{
    if (size < 0 || size > MAX_ELEMENTS)
        return error_invalid(err, "a size or a stride is out of range");
    return shape_append(s, size, err);
}

static nnprobe_status sizes_from_json(json_object *list, shape *out, nnprobe_error *err)
{
    for (size_t i = 0; i < json_length(list); i++)
        TRY(append_size(out, json_integer(json_member(json_at(list, i), "as_int"), -1), err));
    return NNPROBE_OK;
}

static nnprobe_status sizes_from_pickle(const pickle_object *tuple, shape *out, nnprobe_error *err)
{
    for (size_t i = 0; pickle_at(tuple, i); i++) {
        const pickle_object *size = pickle_at(tuple, i);
        TRY(append_size(out, size->kind == PICKLE_INT ? size->integer : -1, err));
    }
    return NNPROBE_OK;
}

static nnprobe_status not_a_tensor(nnprobe_error *err)
{
    return error_unsupported(err, "it is a pickled object, not a plain tensor");
}

static nnprobe_status read_raw(pt2_reader *r, const char *folder, json_object *entry,
                               pt2_payload *out)
{
    if (json_object_get_boolean(json_member(entry, "use_pickle")))
        return not_a_tensor(r->err);
    json_object *meta = json_member(entry, "tensor_meta");
    out->dtype = pt2_dtype(json_integer(json_member(meta, "dtype"), 0));
    out->offset = json_integer(json_member(json_member(meta, "storage_offset"), "as_int"), 0);
    TRY(sizes_from_json(json_member(meta, "sizes"), &out->shape, r->err));
    TRY(sizes_from_json(json_member(meta, "strides"), &out->strides, r->err));
    return torch_zip_read(&r->archive.zip, &out->storage, NULL, r->err, "%sdata/%s/%s",
                          r->archive.root, folder, json_text(json_member(entry, "path_name"), ""));
}

static nnprobe_status index_raw(pt2_reader *r, const char *folder, bytes source)
{
    json_object *config;
    TRY(json_parse(source, &config, r->err));
    nnprobe_status status = NNPROBE_OK;
    json_entries e = json_entries_of(json_member(config, "config"));
    while (status == NNPROBE_OK && json_entries_next(&e)) {
        pt2_payload payload = {0};
        status = read_raw(r, folder, e.value, &payload);
        status = add_payload(r, bytes_of(e.key), payload, status);
    }
    json_object_put(config);
    return status;
}

static nnprobe_status read_pickled(pt2_reader *r, zip_map *zip, const char *root,
                                   const pickle_object *call, pt2_payload *out)
{
    enum { STORAGE, OFFSET, SIZES, STRIDES };
    enum { STORAGE_KEY = 2 };
    if (pickle_calls(call, "_rebuild_parameter") ||
        pickle_calls(call, "_rebuild_parameter_with_state"))
        call = pickle_at(call->arguments, 0);
    if (!pickle_calls(call, "_rebuild_tensor_v2") && !pickle_calls(call, "_rebuild_tensor_v3"))
        return not_a_tensor(r->err);
    const pickle_object *storage = pickle_at(call->arguments, STORAGE);
    const pickle_object *offset = pickle_at(call->arguments, OFFSET);
    const pickle_object *key = storage ? pickle_at(storage->arguments, STORAGE_KEY) : NULL;
    if (!key || key->kind != PICKLE_STRING || !pickle_is(offset, PICKLE_INT))
        return not_a_tensor(r->err);
    out->offset = offset->integer;
    TRY(sizes_from_pickle(pickle_at(call->arguments, SIZES), &out->shape, r->err));
    TRY(sizes_from_pickle(pickle_at(call->arguments, STRIDES), &out->strides, r->err));
    enum { LONGEST_KEY = 200 };
    return torch_zip_read(zip, &out->storage, NULL, r->err, "%sdata/%.*s", root,
                          (int)min_size(key->text.size, LONGEST_KEY), key->text.data);
}

static nnprobe_status index_dictionary(pt2_reader *r, zip_map *zip)
{
    const char *root = torch_zip_root(zip);
    TRY_ALLOC(root, r->err);
    bytes source;
    const pickle_object *dictionary;
    TRY(torch_zip_read(zip, &source, NULL, r->err, "%sdata.pkl", root));
    TRY(pickle_parse(source, &r->scratch, &dictionary, r->err));
    for (size_t i = 0; pickle_at(dictionary, i + 1); i += 2) {
        pt2_payload payload = {0};
        nnprobe_status status = read_pickled(r, zip, root, pickle_at(dictionary, i + 1), &payload);
        TRY(add_payload(r, pickle_at(dictionary, i)->text, payload, status));
    }
    return NNPROBE_OK;
}

static nnprobe_status index_pickled(pt2_reader *r, bytes file)
{
    zip_map zip;
    TRY(zip_map_open(&zip, file, &r->m->arena, &r->archive.allowance, r->err));
    nnprobe_status status = index_dictionary(r, &zip);
    zip_map_close(&zip);
    return status;
}

static nnprobe_status index_folder(pt2_reader *r, const char *program, const char *folder,
                                   const char *flat_name)
{
    zip_map *zip = &r->archive.zip;
    const char *root = r->archive.root;
    bytes source;
    bool found;
    TRY(torch_zip_read(zip, &source, &found, r->err, "%sdata/%s/%s_%s_config.json", root, folder,
                       program, folder));
    if (found)
        return index_raw(r, folder, source);
    TRY(torch_zip_read(zip, &source, &found, r->err, "%sdata/%s/%s.pt", root, folder, program));
    if (!found)
        TRY(torch_zip_read(zip, &source, &found, r->err, "%s", flat_name));
    return source.size > 0 ? index_pickled(r, source) : NNPROBE_OK;
}

nnprobe_status pt2_index_weights(pt2_reader *r, const char *program)
{
    r->payload_numbers = (name_map){0};
    TRY_AT(index_folder(r, program, "weights", "serialized_state_dict.pt"), r->err, "weights");
    TRY_AT(index_folder(r, program, "constants", "serialized_constants.pt"), r->err, "constants");
    return NNPROBE_OK;
}

static nnprobe_status decode_strided(const constant *self, dtype type, const shape *s, tensor *out,
                                     nnprobe_error *err)
{
    const dim *strides = ((const pt2_payload *)self->detail)->strides.dims;
    TRY(tensor_new(type, s, out, err));
    size_t size = dtype_size(type), from = 0;
    dim position[MAX_RANK] = {0};
    for (size_t i = 0, count = tensor_count(out); i < count; i++) {
        memcpy(tensor_at(out, i), self->stored.data + from * size, size);
        for (int axis = s->rank - 1; axis >= 0; axis--) {
            from += (size_t)strides[axis];
            if (++position[axis] < s->dims[axis])
                break;
            from -= (size_t)(strides[axis] * s->dims[axis]);
            position[axis] = 0;
        }
    }
    return NNPROBE_OK;
}

/* The elements from the view's first to its last. */
static nnprobe_status measure_view(const pt2_payload *view, dim *extent, bool *is_dense,
                                   nnprobe_error *err)
{
    int64_t dense[MAX_RANK];
    shape_strides(&view->shape, dense);
    *extent = 1;
    *is_dense = true;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        dim steps = view->shape.dims[axis] - 1;
        *extent = dim_add(*extent, dim_multiply(steps, view->strides.dims[axis]));
        *is_dense &= steps == 0 || view->strides.dims[axis] == dense[axis];
    }
    if (*extent < 0 || *extent > MAX_ELEMENTS || view->offset < 0 || view->offset > MAX_ELEMENTS)
        return error_invalid(err, "its strides or its offset are out of range");
    return NNPROBE_OK;
}

static nnprobe_status locate_view(pt2_reader *r, const pt2_payload *view, value *v, constant *c)
{
    if (!view)
        return error_invalid(r->err, "the archive holds no data for it");
    if (view->problem)
        return error_invalid(r->err, "%s", view->problem);
    if (!shape_equal(&view->shape, &v->shape) || view->strides.rank != view->shape.rank ||
        (view->dtype != DTYPE_UNKNOWN && view->dtype != v->dtype))
        return error_invalid(r->err, "the graph declares %s %s, which is not what is stored",
                             dtype_name(v->dtype), shape_format(&v->shape).text);
    TRY(shape_check(&v->shape, r->err));
    if (shape_count(&v->shape) == 0)
        return NNPROBE_OK;
    dim extent;
    bool is_dense;
    TRY(measure_view(view, &extent, &is_dense, r->err));
    size_t size = dtype_size(v->dtype);
    TRY_AT(bytes_range(view->storage, (uint64_t)view->offset * size, (uint64_t)extent * size,
                       &c->stored, r->err),
           r->err, "its storage is too short");
    if (is_dense)
        return NNPROBE_OK;
    c->decode = decode_strided;
    c->detail = view;
    return model_format_property(r->m, &v->metadata, "layout", r->err, "strides %s",
                                 shape_format(&view->strides).text);
}

nnprobe_status pt2_attach_weight(pt2_reader *r, const char *name, value *v)
{
    constant *c;
    TRY(value_add_constant(r->m, v, (bytes){0}, &c, r->err));
    int32_t number = name_map_find(&r->payload_numbers, name, strlen(name));
    nnprobe_status status = locate_view(r, number < 0 ? NULL : r->payloads.items[number], v, c);
    if (status != NNPROBE_OK)
        return constant_keep_problem(r->m, c, status, r->err);
    return NNPROBE_OK;
}
