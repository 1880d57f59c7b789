#include "analysis/run/expected_files.h"

#include "base/path.h"
#include "formats/arrays/array_file.h"

enum { NO_OUTPUT = -1 };

typedef struct matching {
    const model *model;
    const id_list *outputs;
    notebook *notes;
    expected_array *arrays;
} matching;

static const char *output_name(const matching *m, size_t position)
{
    return model_value(m->model, m->outputs->items[position])->name;
}

static bool is_called(const char *name, const char *given, size_t length)
{
    return length > 0 && strlen(name) == length && memcmp(name, given, length) == 0;
}

static bool has_signature_name(const model *m, value_id id, const char *given, size_t length)
{
    for (size_t s = 0; s < m->signatures.count; s++) {
        const signature_entries *entries = &m->signatures.items[s].outputs;
        for (size_t i = 0; i < entries->count; i++)
            if (entries->items[i].value == id && is_called(entries->items[i].name, given, length))
                return true;
    }
    return false;
}

static int find_output(const matching *m, const char *given, size_t length)
{
    for (size_t i = 0; i < m->outputs->count; i++)
        if (is_called(output_name(m, i), given, length))
            return (int)i;
    for (size_t i = 0; i < m->outputs->count; i++)
        if (has_signature_name(m->model, m->outputs->items[i], given, length))
            return (int)i;
    return NO_OUTPUT;
}

static nnprobe_status assign(matching *m, size_t output, const char *path, const array_file *file,
                             size_t index, nnprobe_error *err)
{
    const stored_array *array = &file->arrays.items[index];
    if (array->problem)
        return error_invalid(err, "%s", array->problem);
    if (!dtype_in(array->dtype, DTYPES_NUMBER))
        return error_unsupported(err, "%s values cannot be checked", dtype_name(array->dtype));
    if (m->arrays[output].path)
        return error_argument(err, "the output \"%s\" is already expected to equal %s",
                              output_name(m, output), m->arrays[output].path);
    m->arrays[output] = (expected_array){path, index};
    return NNPROBE_OK;
}

static int output_of_array(const matching *m, const array_file *file, size_t index)
{
    const char *name = file->arrays.items[index].name;
    return find_output(m, name, strlen(name));
}

/* Writers of safetensors sort the arrays, so their order tells nothing. */
static bool can_go_by_position(const matching *m, const array_file *file)
{
    size_t count = file->arrays.count;
    if (count != m->outputs->count || (file->kind == FILE_SAFETENSORS && count > 1))
        return false;
    for (size_t i = 0; i < count; i++) {
        int named = output_of_array(m, file, i);
        if (named != NO_OUTPUT && named != (int)i)
            return false;
    }
    return true;
}

static nnprobe_status refuse_unmatched(const matching *m, int chosen, nnprobe_error *err)
{
    if (chosen != NO_OUTPUT)
        return error_argument(err, "none of its arrays is named \"%s\"",
                              output_name(m, (size_t)chosen));
    return error_argument(err,
                          "it has neither one array for each of the %zu outputs, in order, nor "
                          "one named after an output, such as \"%s\"; try --expect NAME=FILE",
                          m->outputs->count, output_name(m, 0));
}

static nnprobe_status match_arrays(matching *m, int chosen, const char *path,
                                   const array_file *file, nnprobe_error *err)
{
    if (file->kind == FILE_RAW || file->kind == FILE_CSV || file->kind == FILE_IMAGE)
        return error_argument(err, "expected outputs must be .npy, .npz, .safetensors or ONNX .pb");
    if (chosen != NO_OUTPUT && file->arrays.count == 1)
        return assign(m, (size_t)chosen, path, file, 0, err);
    bool goes_by_position = chosen == NO_OUTPUT && can_go_by_position(m, file);
    size_t matched = 0;
    for (size_t i = 0; i < file->arrays.count; i++) {
        int named = output_of_array(m, file, i), output = goes_by_position ? (int)i : named;
        if (output == NO_OUTPUT || (chosen != NO_OUTPUT && output != chosen))
            continue;
        TRY(assign(m, (size_t)output, path, file, i, err));
        matched++;
        if (named == NO_OUTPUT && file->arrays.count > 1)
            note(m->notes, "Expected arrays are matched with the outputs by position.");
    }
    return matched > 0 ? NNPROBE_OK : refuse_unmatched(m, chosen, err);
}

static nnprobe_status match_file(matching *m, int chosen, const char *path, nnprobe_error *err)
{
    array_file file;
    nnprobe_status status = array_file_open(path, &file, err);
    if (status == NNPROBE_OK)
        status = match_arrays(m, chosen, path, &file, err);
    array_file_close(&file);
    return status == NNPROBE_OK ? status : error_wrap(err, status, "%s", path);
}

static nnprobe_status match_folder(matching *m, const char *folder, nnprobe_error *err)
{
    size_t matched = 0;
    for (size_t i = 0; i < m->outputs->count; i++) {
        const char *path = arena_format(m->notes->arena, "%s/output_%zu.pb", folder, i);
        TRY_ALLOC(path, err);
        if (!path_exists(path))
            continue;
        TRY(match_file(m, (int)i, path, err));
        matched++;
    }
    return matched > 0 ? NNPROBE_OK : error_argument(err, "%s holds no output_0.pb", folder);
}

static nnprobe_status match_source(matching *m, const char *given, nnprobe_error *err)
{
    /* Both the name and the file may hold "=" themselves. */
    for (const char *equals = given; (equals = strchr(equals, '=')); equals++) {
        int chosen = find_output(m, given, (size_t)(equals - given));
        if (chosen != NO_OUTPUT)
            return match_file(m, chosen, equals + 1, err);
    }
    if (strchr(given, '=') && !path_exists(given))
        return error_argument(err, "no output is named \"%.*s\"; the first is \"%s\"",
                              (int)strcspn(given, "="), given, output_name(m, 0));
    return path_is_folder(given) ? match_folder(m, given, err)
                                 : match_file(m, NO_OUTPUT, given, err);
}

nnprobe_status expected_arrays_find(const model *m, const string_list *sources, notebook *notes,
                                    expected_array **out, nnprobe_error *err)
{
    TRY_ALLOC(*out = ARENA_NEW(notes->arena, expected_array, m->main->outputs.count), err);
    matching found = {m, &m->main->outputs, notes, *out};
    for (size_t i = 0; i < sources->count; i++)
        TRY_AT(match_source(&found, sources->items[i], err), err, "--expect");
    return NNPROBE_OK;
}
