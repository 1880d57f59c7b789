#include "formats/arrays/image.h"

#include <setjmp.h>
#include <stdio.h>

/* jpeglib.h needs stdio.h first. */
#include <jpeglib.h>

#include <jerror.h>

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    nnprobe_error *err;
} decoder;

static void on_error(j_common_ptr jpeg)
{
    decoder *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    error_format(d->err, "the JPEG cannot be read: %s", message);
    longjmp(d->escape, 1);
}

/* libjpeg would paint the missing part of a file grey, and only warn. */
static void on_message(j_common_ptr jpeg, int level)
{
    if (level < 0 && jpeg->err->msg_code == JWRN_JPEG_EOF)
        on_error(jpeg);
}

static nnprobe_status read_pixels(decoder *d, bytes file, tensor *out)
{
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, file.data, file.size);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space != JCS_RGB && jpeg->out_color_space != JCS_GRAYSCALE)
        return error_unsupported(d->err, "the JPEG is neither RGB nor grey; convert it to RGB");
    TRY(image_new(jpeg->image_height, jpeg->image_width, jpeg->num_components, out, d->err));
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = image_row(out, jpeg->output_scanline);
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    return NNPROBE_OK;
}

static nnprobe_status read_guarded(decoder *d, bytes file, tensor *out)
{
    if (setjmp(d->escape))
        return NNPROBE_ERROR_INVALID;
    return read_pixels(d, file, out);
}

nnprobe_status image_from_jpeg(bytes file, tensor *out, nnprobe_error *err)
{
    decoder d = {.err = err};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.jpeg.client_data = &d;
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    nnprobe_status status = read_guarded(&d, file, out);
    jpeg_destroy_decompress(&d.jpeg);
    return status;
}
