#include "formats/arrays/image.h"

#include "base/numbers.h"

static const struct image_format {
    const char *signature;
    nnprobe_status (*decode)(bytes file, tensor *out, nnprobe_error *err);
} FORMATS[] = {
    {"\x89PNG", image_from_png},
    {"\xFF\xD8\xFF", image_from_jpeg},
    {"BM", image_from_bmp},
};

static const struct image_format *format_of(bytes file)
{
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (bytes_has(file, 0, FORMATS[i].signature))
            return &FORMATS[i];
    return NULL;
}

bool image_detect(bytes file)
{
    return format_of(file) != NULL;
}

nnprobe_status image_decode(bytes file, tensor *out, nnprobe_error *err)
{
    const struct image_format *format = format_of(file);
    if (!format)
        return error_unsupported(err, "despite its name, this is not a PNG, JPEG or BMP image");
    return format->decode(file, out, err);
}

nnprobe_status image_new(int64_t height, int64_t width, int64_t channels, tensor *out,
                         nnprobe_error *err)
{
    enum { MOST_PIXELS = 1 << 28 };
    if (height <= 0 || width <= 0 || height > MOST_PIXELS / width)
        return error_limit(err, "an image of %lldx%lld is empty or over the limit of 2^28 pixels",
                           (long long)height, (long long)width);
    return tensor_new(DTYPE_UINT8, &(shape){3, {height, width, channels}}, out, err);
}
