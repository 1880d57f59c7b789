#include "base/output_file.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

nnprobe_status output_file_error(const char *path, nnprobe_error *err)
{
    return error_set(err, NNPROBE_ERROR_IO, "%s: cannot write: %s", path, strerror(errno));
}

static FILE *create_beside(const char *path, char name[PATH_MAX])
{
    enum { ATTEMPTS = 100 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (snprintf(name, PATH_MAX, "%s.%ld-%d.part", path, (long)getpid(), attempt) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return NULL;
        }
        FILE *file = fopen(name, "w+bxe");
        if (file || errno != EEXIST)
            return file;
    }
    return NULL;
}

nnprobe_status output_file_fill(const char *path, file_filler *fill, const void *context,
                                nnprobe_error *err)
{
    char name[PATH_MAX];
    FILE *file = create_beside(path, name);
    if (!file)
        return output_file_error(path, err);
    bool written = fill(context, file);
    if (fclose(file) == 0 && written && rename(name, path) == 0)
        return NNPROBE_OK;
    nnprobe_status status = output_file_error(path, err);
    unlink(name);
    return status;
}

nnprobe_status output_folder_make(const char *path, nnprobe_error *err)
{
    if (path_is_folder(path) || mkdir(path, 0777) == 0)
        return NNPROBE_OK;
    return output_file_error(path, err);
}

nnprobe_status scratch_file_open(const char *path, FILE **out, nnprobe_error *err)
{
    char name[PATH_MAX];
    *out = create_beside(path, name);
    if (!*out)
        return output_file_error(path, err);
    unlink(name);
    return NNPROBE_OK;
}
