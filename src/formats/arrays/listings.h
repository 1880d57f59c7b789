/* Each adds the arrays of one kind of file to file->arrays, and reads none of their elements. */
#ifndef FORMATS_ARRAYS_LISTINGS_H
#define FORMATS_ARRAYS_LISTINGS_H

#include "formats/arrays/array_file.h"

nnprobe_status npy_list(array_file *file, nnprobe_error *err);
nnprobe_status npz_list(array_file *file, nnprobe_error *err);
nnprobe_status safetensors_list(array_file *file, nnprobe_error *err);

/* Opens the array's member of the archive, and reads up to its first element. */
nnprobe_status npz_open_data(array_file *file, const stored_array *array, nnprobe_error *err);

static inline uint64_t stored_array_size(const stored_array *array)
{
    return stored_size(array->dtype, shape_count(&array->shape));
}

#endif
