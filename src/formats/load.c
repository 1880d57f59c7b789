#include "formats/load.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "formats/onnx/read.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/tflite/read.h"
#include "graph/builder.h"
#include "wire/npy.h"
#include "wire/zip.h"

/* Formats with a magic number come before those that are told by their structure. */
static const struct format_row {
    const char *name;
    dialect_id dialect;
    bool (*detect)(bytes file);
    nnprobe_status (*read)(model *m, nnprobe_error *err);
} FORMATS[] = {
    {"tflite", DIALECT_TFLITE, tflite_detect, tflite_read},
    {"circle", DIALECT_CIRCLE, circle_detect, tflite_read},
    {"onnx", DIALECT_ONNX, onnx_detect, onnx_read},
};

static bool is_lfs_pointer(bytes file)
{
    return bytes_has(file, 0, "version https://git-lfs");
}

static bool is_web_page(bytes file)
{
    size_t start = 0;
    while (start < file.size && file.data[start] && strchr(" \t\r\n", file.data[start]))
        start++;
    return bytes_has(file, start, "<!DOCTYPE") || bytes_has(file, start, "<!doctype") ||
           bytes_has(file, start, "<html") || bytes_has(file, start, "<HTML");
}

static bool is_hdf5(bytes file)
{
    return bytes_has(file, 0, "\x89HDF");
}

/* What people most often take for a model. */
static const struct mistake {
    bool (*detect)(bytes file);
    const char *cause;
} MISTAKES[] = {
    {is_lfs_pointer, "this is a Git LFS pointer, not the model; get it with `git lfs pull`"},
    {is_web_page, "this is an HTML page, not a model; download the raw file"},
    {onnx_tensor_detect, "this is a single ONNX tensor, not a model"},
    {npy_detect, "this is a NumPy array, not a model"},
    {is_hdf5, "this is an HDF5 file; convert the Keras model to TFLite or ONNX"},
    {zip_archive_detect, "this is a zip archive, not a model"},
};

static nnprobe_status refuse(bytes file, nnprobe_error *err)
{
    if (file.size == 0)
        return error_invalid(err, "the file is empty");
    for (size_t i = 0; i < COUNT_OF(MISTAKES); i++)
        if (MISTAKES[i].detect(file))
            return error_invalid(err, "%s", MISTAKES[i].cause);
    text names = {0};
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        text_separate(&names, ", ");
        text_add(&names, "%s", FORMATS[i].name);
    }
    error_format(err, "not a model in a known format (%s)", text_string(&names));
    text_free(&names);
    return NNPROBE_ERROR_UNSUPPORTED;
}

static nnprobe_status read_file(model *m, const char *path, const char *weights_path,
                                nnprobe_error *err)
{
    TRY(model_string(m, bytes_of(path), &m->path, err));
    if (weights_path)
        TRY(model_string(m, bytes_of(weights_path), &m->weights_path, err));
    TRY(model_map_file(m, path, &m->contents, err));
    for (const struct format_row *row = FORMATS; row < FORMATS + COUNT_OF(FORMATS); row++) {
        if (row->detect(m->contents)) {
            m->format = row->name;
            m->dialect = row->dialect;
            m->format_version = "";
            return row->read(m, err);
        }
    }
    return refuse(m->contents, err);
}

nnprobe_status model_load_with_weights(const char *path, const char *weights_path, model **out,
                                       nnprobe_error *err)
{
    *out = NULL;
    model *m = calloc(1, sizeof *m);
    TRY_ALLOC(m, err);
    nnprobe_status status = read_file(m, path, weights_path, err);
    if (status != NNPROBE_OK) {
        model_free(m);
        return error_wrap(err, status, "%s", path);
    }
    *out = m;
    return NNPROBE_OK;
}

nnprobe_status model_load(const char *path, model **out, nnprobe_error *err)
{
    return model_load_with_weights(path, NULL, out, err);
}
