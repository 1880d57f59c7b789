#include "formats/pt2/archive.h"

#include "base/numbers.h"
#include "base/path.h"
#include "wire/gzip.h"

static const char *member_name(const zip_map *zip, size_t index)
{
    nnprobe_error unused;
    zip_member member;
    return zip_archive_member(zip->archive, index, &member, &unused) == NNPROBE_OK ? member.name
                                                                                   : "";
}

const char *torch_zip_root(const zip_map *zip)
{
    const char *first = member_name(zip, 0), *slash = strchr(first, '/');
    return arena_string(zip->arena, first, slash ? (size_t)(slash - first) + 1 : 0);
}

nnprobe_status torch_zip_read(zip_map *zip, bytes *out, bool *found, nnprobe_error *err,
                              const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *name = arena_vformat(zip->arena, format, args);
    va_end(args);
    TRY_ALLOC(name, err);
    int64_t index = zip_map_find(zip, name);
    *out = (bytes){0};
    if (found)
        *found = index >= 0;
    if (index >= 0)
        return zip_map_read(zip, (size_t)index, out, err);
    return found ? NNPROBE_OK : error_invalid(err, "the archive lacks \"%s\"", name);
}

static nnprobe_status add_program(pt2_archive *archive, const char *name, size_t length,
                                  size_t member, nnprobe_error *err)
{
    pt2_program program = {arena_string(archive->zip.arena, name, length), member};
    TRY_ALLOC(program.name && LIST_PUSH(archive->zip.arena, &archive->programs, program), err);
    if (strcmp(program.name, "model") == 0) {
        archive->programs.items[archive->programs.count - 1] = archive->programs.items[0];
        archive->programs.items[0] = program;
    }
    return NNPROBE_OK;
}

static nnprobe_status find_programs(pt2_archive *archive, nnprobe_error *err)
{
    static const char FOLDER[] = "models/", EXTENSION[] = ".json";
    int64_t flat = zip_map_find(&archive->zip, "serialized_exported_program.json");
    if (flat >= 0) {
        archive->root = "";
        return add_program(archive, "model", strlen("model"), (size_t)flat, err);
    }
    TRY_ALLOC(archive->root = torch_zip_root(&archive->zip), err);
    size_t root_length = strlen(archive->root);
    for (size_t i = 0; i < zip_archive_count(archive->zip.archive); i++) {
        const char *name = member_name(&archive->zip, i);
        if (strncmp(name, archive->root, root_length) != 0 ||
            strncmp(name + root_length, FOLDER, strlen(FOLDER)) != 0 ||
            !path_has_extension(name, EXTENSION))
            continue;
        name += root_length + strlen(FOLDER);
        TRY(add_program(archive, name, strlen(name) - strlen(EXTENSION), i, err));
    }
    return NNPROBE_OK;
}

static const char *what_it_is_instead(const zip_map *zip)
{
    static const struct {
        const char *part_of_a_name, *cause;
    } KINDS[] = {
        {"/aotinductor/", "this .pt2 holds only compiled AOTInductor code, and no graph"},
        {"/constants.pkl", "this is TorchScript; save the model with torch.export.save"},
        {"/data.pkl", "this is a torch.save checkpoint; save the model with torch.export.save"},
        {".npy", "this is a NumPy archive, not a model"},
        {".weights.h5", "this is a Keras archive; convert the model to TFLite or ONNX"},
    };
    for (size_t kind = 0; kind < COUNT_OF(KINDS); kind++)
        for (size_t i = 0; i < zip_archive_count(zip->archive); i++)
            if (strstr(member_name(zip, i), KINDS[kind].part_of_a_name))
                return KINDS[kind].cause;
    return "this is a zip archive, not a model; unpack it first";
}

nnprobe_status pt2_archive_open(pt2_archive *archive, bytes file, arena *a, nnprobe_error *err)
{
    *archive = (pt2_archive){.allowance = unpack_allowance(file.size)};
    TRY(zip_map_open(&archive->zip, file, a, &archive->allowance, err));
    TRY(find_programs(archive, err));
    if (archive->programs.count == 0)
        return error_invalid(err, "%s", what_it_is_instead(&archive->zip));
    bytes order;
    bool found;
    TRY(torch_zip_read(&archive->zip, &order, &found, err, "%sbyteorder", archive->root));
    if (bytes_equal(order, "big"))
        return error_unsupported(err, "big-endian archives are not supported");
    return NNPROBE_OK;
}

void pt2_archive_close(pt2_archive *archive)
{
    zip_map_close(&archive->zip);
}
