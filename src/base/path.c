#include "base/path.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

const char *path_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(arena *a, const char *path)
{
    size_t length = (size_t)(path_file_name(path) - path);
    if (length == 0)
        return arena_format(a, ".");
    return arena_string(a, path, length > 1 ? length - 1 : length);
}

bool path_has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path), wanted = strlen(extension);
    return length >= wanted && strcasecmp(path + length - wanted, extension) == 0;
}

bool path_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0;
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_inside(const char *resolved, const char *folder)
{
    char root[PATH_MAX];
    if (!realpath(folder, root))
        return false;
    size_t length = strlen(root);
    return strncmp(resolved, root, length) == 0 && (length == 1 || resolved[length] == '/');
}

static bool climbs(const char *relative)
{
    for (const char *part = relative; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0)
            return true;
        part += length;
    }
    return false;
}

nnprobe_status path_beside(arena *a, const char *model_path, const char *relative, const char **out,
                           nnprobe_error *err)
{
    if (relative[0] == '/' || climbs(relative))
        return error_invalid(err, "the path must stay inside the model's folder");
    const char *folder = path_folder(a, model_path);
    TRY_ALLOC(folder, err);
    TRY_ALLOC(*out = arena_format(a, "%s/%s", folder, relative), err);

    char resolved[PATH_MAX], model_target[PATH_MAX];
    if (!realpath(*out, resolved) || !realpath(model_path, model_target))
        return error_set(err, NNPROBE_ERROR_IO, "%s", strerror(errno));
    const char *target_folder = path_folder(a, model_target);
    TRY_ALLOC(target_folder, err);
    if (!is_inside(resolved, folder) && !is_inside(resolved, target_folder))
        return error_invalid(err, "it is a link that leaves the model's folder");
    return NNPROBE_OK;
}
