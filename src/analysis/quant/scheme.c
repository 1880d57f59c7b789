#include "analysis/quant/scheme.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "ops/direct.h"

static bool take_word(const char **rest, const char *word)
{
    bool is_there = strncmp(*rest, word, strlen(word)) == 0;
    *rest += is_there ? strlen(word) : 0;
    return is_there;
}

/* 0 if there is none. */
static size_t take_number(const char **rest)
{
    size_t number = 0;
    for (; isdigit((unsigned char)**rest) && number < 100000000; ++*rest)
        number = number * 10 + (size_t)(**rest - '0');
    return number;
}

static bool parse_name(weight_scheme *scheme)
{
    const char *rest = scheme->name;
    if (take_word(&rest, "fp16") || take_word(&rest, "float16")) {
        scheme->float_type = DTYPE_FLOAT16;
    } else if (take_word(&rest, "bf16") || take_word(&rest, "bfloat16")) {
        scheme->float_type = DTYPE_BFLOAT16;
    } else {
        scheme->is_symmetric = !take_word(&rest, "u");
        scheme->bits = take_word(&rest, "int") ? (unsigned)take_number(&rest) : 0;
        if (scheme->bits < 2 || scheme->bits > 16)
            return false;
        if (take_word(&rest, "-group"))
            scheme->by_channel = (scheme->group_size = take_number(&rest)) > 0;
        else
            scheme->by_channel = take_word(&rest, "-channel");
        if (!scheme->by_channel && strchr(scheme->name, '-'))
            return false;
    }
    return *rest == '\0';
}

nnprobe_status scheme_parse(const char *name, size_t length, weight_scheme *out, nnprobe_error *err)
{
    *out = (weight_scheme){0};
    for (size_t i = 0; i < length && length < sizeof out->name; i++)
        out->name[i] = (char)tolower((unsigned char)name[i]);
    if (parse_name(out))
        return NNPROBE_OK;
    return error_argument(err,
                          "\"%.*s\" is no scheme; use fp16, bf16, or int2 to int16 or uint2 to "
                          "uint16, alone or as in int8-channel and int4-group32",
                          (int)length, name);
}

/* The squared error of rounding values that share one scale. The range always includes 0. */
static double rounding_noise(const weight_scheme *scheme, const float *values, size_t count)
{
    float low = 0, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
    }
    double steps = ldexp(1, (int)scheme->bits - scheme->is_symmetric) - 1;
    double scale = (scheme->is_symmetric ? fmaxf(-low, high) : (double)high - low) / steps;
    if (scale == 0)
        return 0;
    double least = scheme->is_symmetric ? -steps : rint(low / scale);
    double most = scheme->is_symmetric ? steps : least + steps, noise = 0;
    for (size_t i = 0; i < count; i++) {
        double level = rint(values[i] / scale);
        level = level < least ? least : level > most ? most : level;
        noise += square(level * scale - values[i]);
    }
    return noise;
}

static nnprobe_status add_cast_noise(dtype type, const tensor *piece, double *noise,
                                     nnprobe_error *err)
{
    tensor narrow, back;
    TRY(tensor_cast(piece, type, &narrow, err));
    nnprobe_status status = tensor_cast(&narrow, DTYPE_FLOAT32, &back, err);
    tensor_release(&narrow);
    TRY(status);
    const float *before = piece->data, *after = back.data;
    for (size_t i = 0, count = tensor_count(piece); i < count; i++)
        *noise += square((double)after[i] - before[i]);
    tensor_release(&back);
    return NNPROBE_OK;
}

static nnprobe_status try_float(dtype type, const tensor *weights, scheme_outcome *out,
                                nnprobe_error *err)
{
    enum { PIECE = 1 << 14 };
    size_t total = tensor_count(weights);
    out->size = stored_size(type, total);
    for (size_t start = 0; start < total; start += PIECE) {
        shape run = {1, {(dim)min_size(PIECE, total - start)}};
        TRY(add_cast_noise(type, &(tensor){DTYPE_FLOAT32, run, tensor_at(weights, start)},
                           &out->noise, err));
    }
    return NNPROBE_OK;
}

nnprobe_status scheme_try(const weight_scheme *scheme, const tensor *weights, scheme_outcome *out,
                          nnprobe_error *err)
{
    *out = (scheme_outcome){0};
    if (scheme->float_type != DTYPE_UNKNOWN)
        return try_float(scheme->float_type, weights, out, err);
    size_t total = tensor_count(weights), scales = 0;
    bool has_channels = scheme->by_channel && weights->shape.rank > 0;
    size_t row = has_channels ? total / (size_t)weights->shape.dims[0] : total;
    size_t group = scheme->group_size ? scheme->group_size : row;
    for (size_t start = 0; start < total; start += row) {
        for (size_t offset = 0; offset < row; offset += group, scales++)
            out->noise += rounding_noise(scheme, tensor_at(weights, start + offset),
                                         min_size(group, row - offset));
    }
    size_t integers = total + (scheme->is_symmetric ? 0 : scales);
    out->size = (integers * scheme->bits + 7) / 8 + scales * sizeof(float);
    return NNPROBE_OK;
}
