#include "analysis/implied_attributes.h"

#include "analysis/conventions.h"
#include "base/numbers.h"

typedef enum filling {
    ONE_PER_SPATIAL_AXIS,
    ZERO_PER_SPATIAL_AXIS,
    NO_PADDING,
    WINDOW_OF_WEIGHTS,
    EVERY_AXIS,
    AXES_REVERSED,
    AXES_OF_SIZE_ONE,
    AXIS_PER_START,
    RANK,
    ZERO_PER_SCANNED_INPUT,
    ZERO_PER_SCANNED_OUTPUT,
    HIDDEN_SIZE,
    EQUAL_PARTS
} filling;

static const struct {
    const char *name;
    filling filling;
    const char *ops; /* NULL for every operator that has the attribute. */
} IMPLIED[] = {
    {"strides", ONE_PER_SPATIAL_AXIS},
    {"dilations", ONE_PER_SPATIAL_AXIS},
    {"output_padding", ZERO_PER_SPATIAL_AXIS},
    {"pads", NO_PADDING},
    {"kernel_shape", WINDOW_OF_WEIGHTS},
    {"perm", AXES_REVERSED},
    {"axes", AXES_OF_SIZE_ONE, "Squeeze"},
    {"axes", AXIS_PER_START, "Slice"},
    {"axes", EVERY_AXIS,
     "CenterCropPad ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
     "ReduceProd ReduceSum ReduceSumSquare Resize"},
    {"split", EQUAL_PARTS},
    {"end", RANK, "Shape"},
    {"hidden_size", HIDDEN_SIZE},
    {"directions", ZERO_PER_SCANNED_INPUT, "Scan"},
    {"scan_input_axes", ZERO_PER_SCANNED_INPUT},
    {"scan_input_directions", ZERO_PER_SCANNED_INPUT},
    {"scan_output_axes", ZERO_PER_SCANNED_OUTPUT},
    {"scan_output_directions", ZERO_PER_SCANNED_OUTPUT},
};

static shape input_shape(const survey *s, const node *n, size_t index)
{
    value_id id = node_input(n, index);
    return id == NO_VALUE ? (shape){RANK_UNKNOWN} : survey_value(s, id).shape;
}

static shape weights_of(const survey *s, const node *n)
{
    return input_shape(s, n, strcmp(n->op, "QLinearConv") == 0 ? 3 : 1);
}

/* 0 or less if it is not known. */
static int spatial_rank(const survey *s, const node *n)
{
    const attribute *sizes = node_attribute(n, "kernel_shape");
    if (sizes)
        return (int)min_size(sizes->count, MAX_RANK);
    if (strcmp(n->op, "Col2Im") == 0)
        return (int)clamp_int(input_shape(s, n, 1).dims[0], 0, MAX_RANK);
    return weights_of(s, n).rank - 2;
}

static bool pads_itself(const node *n)
{
    const attribute *a = node_attribute(n, "auto_pad");
    return node_attribute(n, "output_shape") ||
           (a && a->kind == ATTRIBUTE_STRINGS && a->count == 1 &&
            strcmp(a->strings[0], "NOTSET") != 0);
}

enum { MOST_NUMBERS = 64 };

static int repeat(int64_t number, int count, int64_t *out)
{
    for (int i = 0; i < count; i++)
        out[i] = number;
    return count;
}

static int zeros(int64_t count, int64_t *out)
{
    return count > 0 && count <= MOST_NUMBERS ? repeat(0, (int)count, out) : 0;
}

static int count_up(int64_t first, int64_t step, int count, int64_t *out)
{
    for (int i = 0; i < count; i++)
        out[i] = first + i * step;
    return count;
}

static int equal_parts(const node *n, const shape *data, int64_t *out)
{
    int64_t axis = node_integer(n, "axis", 0), count = (int64_t)n->outputs.count;
    if (axis < -data->rank || axis >= data->rank || count == 0 || count > MOST_NUMBERS)
        return 0;
    return repeat(dim_divide(data->dims[axis < 0 ? axis + data->rank : axis], count), (int)count,
                  out);
}

/* Gives their count, which is 0 or less where the shapes do not tell. */
static int fill(const survey *s, const node *n, filling how, int64_t out[MOST_NUMBERS])
{
    shape data = input_shape(s, n, 0), weights = weights_of(s, n);
    const attribute *starts = node_attribute(n, "starts");
    int64_t scanned = clamp_int(node_integer(n, "num_scan_inputs", 0), 0, INT32_MAX);
    int count = 0;
    switch (how) {
    case ONE_PER_SPATIAL_AXIS: return repeat(1, spatial_rank(s, n), out);
    case ZERO_PER_SPATIAL_AXIS: return repeat(0, spatial_rank(s, n), out);
    case NO_PADDING: return pads_itself(n) ? 0 : repeat(0, 2 * spatial_rank(s, n), out);
    case WINDOW_OF_WEIGHTS:
        for (; count + 2 < weights.rank; count++)
            out[count] = weights.dims[count + 2];
        return count;
    case EVERY_AXIS: return count_up(0, 1, data.rank, out);
    case AXES_REVERSED: return count_up(data.rank - 1, -1, data.rank, out);
    case AXES_OF_SIZE_ONE:
        for (int axis = 0; axis < data.rank && shape_is_known(&data); axis++)
            if (data.dims[axis] == 1)
                out[count++] = axis;
        return count;
    case AXIS_PER_START:
        return count_up(0, 1, starts ? (int)min_size(starts->count, MAX_RANK) : 0, out);
    case RANK: return repeat(data.rank, data.rank != RANK_UNKNOWN, out);
    case HIDDEN_SIZE:
        return repeat(input_shape(s, n, 2).dims[2], input_shape(s, n, 2).rank == 3, out);
    case ZERO_PER_SCANNED_INPUT: return zeros(scanned, out);
    case ZERO_PER_SCANNED_OUTPUT:
        return zeros((int64_t)n->outputs.count - (int64_t)n->inputs.count + scanned, out);
    default: return equal_parts(n, &data, out);
    }
}

/* onnxruntime's own operators have no schema here. */
static bool takes(const node *n, const char *name)
{
    if (!n->schema)
        return strcmp(n->domain, "com.microsoft") == 0 &&
               (strcmp(n->op, "FusedConv") == 0
                    ? words_contain("dilations kernel_shape pads strides", name, strlen(name))
                    : strcmp(n->op, "QLinearAveragePool") == 0 &&
                          words_contain("pads strides", name, strlen(name)));
    for (size_t i = 0; i < n->schema->count; i++)
        if (strcmp(n->schema->attributes[i].name, name) == 0)
            return true;
    return false;
}

nnprobe_status add_implied_attributes(const survey *s, const node *n, arena *a,
                                      attribute_list *list, nnprobe_error *err)
{
    if (s->model->dialect != DIALECT_ONNX || (n->schema && n->schema->count == 0))
        return NNPROBE_OK;
    for (size_t i = 0; i < COUNT_OF(IMPLIED); i++) {
        const char *name = IMPLIED[i].name, *ops = IMPLIED[i].ops;
        if (!takes(n, name) || node_attribute(n, name) ||
            (ops && !words_contain(ops, n->op, strlen(n->op))))
            continue;
        int64_t numbers[MOST_NUMBERS];
        int count = fill(s, n, IMPLIED[i].filling, numbers);
        bool is_known = count > 0;
        for (int k = 0; k < count; k++)
            is_known &= dim_is_known(numbers[k]);
        if (!is_known)
            continue;
        bool is_list = IMPLIED[i].filling != RANK && IMPLIED[i].filling != HIDDEN_SIZE;
        attribute made = {name, ATTRIBUTE_INTS, is_list, (size_t)count,
                          .ints = arena_copy(a, numbers, (size_t)count, sizeof *numbers)};
        const attribute *kept = arena_copy(a, &made, 1, sizeof made);
        TRY_ALLOC(made.ints && kept && LIST_PUSH(a, list, kept), err);
    }
    return NNPROBE_OK;
}
