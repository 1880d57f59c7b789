/* An Argument has no type tag: its kind is whichever field it stores. */
#include "base/numbers.h"
#include "formats/caffe2/parts.h"

dtype caffe2_dtype(uint64_t data_type)
{
    static const dtype types[] = {
        DTYPE_UNKNOWN, DTYPE_FLOAT32, DTYPE_INT32,   DTYPE_UINT8,   DTYPE_STRING,
        DTYPE_BOOL,    DTYPE_UINT8,   DTYPE_INT8,    DTYPE_UINT16,  DTYPE_INT16,
        DTYPE_INT64,   DTYPE_UNKNOWN, DTYPE_FLOAT16, DTYPE_FLOAT64,
    };
    return data_type < COUNT_OF(types) ? types[data_type] : DTYPE_UNKNOWN;
}

nnprobe_status caffe2_shape(pb_numbers dims, shape *out, nnprobe_error *err)
{
    for (*out = (shape){0};;) {
        uint64_t size;
        bool found;
        TRY(pb_numbers_next(&dims, &size, &found, err));
        if (!found)
            return shape_check(out, err);
        TRY(shape_append(out, (int64_t)size < 0 ? DIM_UNKNOWN : (dim)size, err));
    }
}

static nnprobe_status add_numbers(model *m, node *n, const char *name, pb_numbers numbers,
                                  attribute **out, nnprobe_error *err)
{
    bool is_float = numbers.type == PB_FIXED32, found;
    size_t count;
    TRY(pb_numbers_count(numbers, &count, err));
    TRY(node_add_attribute(m, n, name, is_float ? ATTRIBUTE_FLOATS : ATTRIBUTE_INTS, count, out,
                           err));
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        TRY(pb_numbers_next(&numbers, &bits, &found, err));
        if (is_float)
            ((double *)(*out)->floats)[i] = float_from_bits((uint32_t)bits);
        else
            ((int64_t *)(*out)->ints)[i] = (int64_t)bits;
    }
    return NNPROBE_OK;
}

static nnprobe_status add_strings(model *m, node *n, const char *name, const pb_index *argument,
                                  uint32_t number, attribute **out, nnprobe_error *err)
{
    TRY(node_add_attribute(m, n, name, ATTRIBUTE_STRINGS, argument->at[number].count, out, err));
    const char **next = (const char **)(*out)->strings;
    for (pb_items items = pb_items_of(argument, number); pb_items_next(&items);)
        TRY(model_string(m, items.payload, next++, err));
    return NNPROBE_OK;
}

/* An empty list stores nothing but its name. */
static uint32_t stored_field(const pb_index *argument)
{
    for (uint32_t number = CAFFE2_ARGUMENT_F; number <= CAFFE2_ARGUMENT_QTENSORS; number++)
        if (argument->at[number].count > 0)
            return number;
    return CAFFE2_ARGUMENT_INTS;
}

nnprobe_status caffe2_add_attribute(model *m, node *n, const char *name, const pb_index *argument,
                                    nnprobe_error *err)
{
    uint32_t number = stored_field(argument);
    bytes content = argument->at[number].payload;
    bool is_binary =
        number == CAFFE2_ARGUMENT_S && content.size > 0 && memchr(content.data, 0, content.size);
    attribute *a;
    if (is_binary || number > CAFFE2_ARGUMENT_STRINGS) {
        TRY(node_add_attribute(m, n, name, ATTRIBUTE_BYTES, content.size, &a, err));
        a->bytes = content.data;
    } else if (number == CAFFE2_ARGUMENT_S || number == CAFFE2_ARGUMENT_STRINGS) {
        TRY(add_strings(m, n, name, argument, number, &a, err));
    } else {
        bool is_float = number == CAFFE2_ARGUMENT_F || number == CAFFE2_ARGUMENT_FLOATS;
        pb_numbers numbers = pb_numbers_of(argument, number, is_float ? PB_FIXED32 : PB_VARINT);
        TRY(add_numbers(m, n, name, numbers, &a, err));
    }
    a->is_list = number >= CAFFE2_ARGUMENT_FLOATS || a->count != 1;
    return NNPROBE_OK;
}
