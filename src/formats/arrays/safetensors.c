#include "formats/arrays/listings.h"

#include "base/numbers.h"
#include "wire/json.h"

static dtype dtype_of(const char *name)
{
    static const char *const NAMES[] = {
        [DTYPE_BOOL] = "BOOL",
        [DTYPE_INT8] = "I8",
        [DTYPE_UINT8] = "U8",
        [DTYPE_INT16] = "I16",
        [DTYPE_UINT16] = "U16",
        [DTYPE_INT32] = "I32",
        [DTYPE_UINT32] = "U32",
        [DTYPE_INT64] = "I64",
        [DTYPE_UINT64] = "U64",
        [DTYPE_FLOAT8_E4M3FN] = "F8_E4M3",
        [DTYPE_FLOAT8_E5M2] = "F8_E5M2",
        [DTYPE_FLOAT8_E4M3FNUZ] = "F8_E4M3FNUZ",
        [DTYPE_FLOAT8_E5M2FNUZ] = "F8_E5M2FNUZ",
        [DTYPE_FLOAT8_E8M0FNU] = "F8_E8M0",
        [DTYPE_COMPLEX64] = "C64",
        [DTYPE_FLOAT16] = "F16",
        [DTYPE_BFLOAT16] = "BF16",
        [DTYPE_FLOAT32] = "F32",
        [DTYPE_FLOAT64] = "F64",
    };
    for (dtype type = 0; type < COUNT_OF(NAMES); type++)
        if (NAMES[type] && strcmp(NAMES[type], name) == 0)
            return type;
    return DTYPE_UNKNOWN;
}

static nnprobe_status describe(json_object *entry, bytes data, stored_array *out,
                               nnprobe_error *err)
{
    const char *type = json_text(json_member(entry, "dtype"), "");
    out->dtype = dtype_of(type);
    if (out->dtype == DTYPE_UNKNOWN)
        return error_unsupported(err, "the type \"%s\" is not supported", type);
    json_object *dims = json_member(entry, "shape");
    for (size_t i = 0; i < json_length(dims); i++)
        TRY(shape_append(&out->shape, max_int(json_integer(json_at(dims, i), -1), -1), err));
    TRY(shape_check(&out->shape, err));
    int64_t start = json_integer(json_at(json_member(entry, "data_offsets"), 0), -1);
    return bytes_range(data, (uint64_t)start, stored_array_size(out), &out->data, err);
}

static nnprobe_status list_entries(array_file *file, json_object *header, bytes data,
                                   nnprobe_error *err)
{
    if (!json_object_is_type(header, json_type_object))
        return error_invalid(err, "the header is not a JSON object");
    json_object_iter entry;
    json_object_object_foreachC(header, entry)
    {
        if (strcmp(entry.key, "__metadata__") == 0)
            continue;
        stored_array array = {.name = arena_format(&file->arena, "%s", entry.key)};
        TRY_AT(describe(entry.val, data, &array, err), err, "\"%s\"", entry.key);
        TRY_ALLOC(array.name && LIST_PUSH(&file->arena, &file->arrays, array), err);
    }
    return NNPROBE_OK;
}

nnprobe_status safetensors_list(array_file *file, nnprobe_error *err)
{
    bytes rest = file->mapping.contents, field;
    uint64_t header_size;
    json_object *header;
    TRY(bytes_take(&rest, sizeof header_size, &field, err));
    TRY(bytes_uint(field, 0, field.size, &header_size, err));
    TRY(bytes_take(&rest, header_size, &field, err));
    TRY(json_parse(field, &header, err));
    nnprobe_status status = list_entries(file, header, rest, err);
    json_object_put(header);
    return status;
}
