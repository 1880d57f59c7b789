/* Files are written beside their target and renamed into place, so none is left half done. */
#ifndef BASE_OUTPUT_FILE_H
#define BASE_OUTPUT_FILE_H

#include <stdio.h>

#include "base/bytes.h"

/* Writes the contents. False, with errno set, if that fails. */
typedef bool file_filler(const void *context, FILE *file);
nnprobe_status output_file_fill(const char *path, file_filler *fill, const void *context,
                                nnprobe_error *err);
/* Succeeds if the folder is already there. */
nnprobe_status output_folder_make(const char *path, nnprobe_error *err);
/* A nameless file on the same disk as `path`, which vanishes when it is closed. */
nnprobe_status scratch_file_open(const char *path, FILE **out, nnprobe_error *err);
/* The error for a write that failed with errno. */
nnprobe_status output_file_error(const char *path, nnprobe_error *err);

#endif
