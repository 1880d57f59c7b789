/* Two custom operators, as a plugin. From the project's folder:
 *
 *     cc -shared -fPIC -Iinclude examples/plugin/operators.c -o operators.so -lm
 *     nnprobe run model.tflite --plugin operators.so
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include <nnprobe/plugin.h>

static nnprobe_status refuse(nnprobe_error *err, const char *cause)
{
    snprintf(err->message, sizeof err->message, "%s", cause);
    return NNPROBE_ERROR_UNSUPPORTED;
}

/* A model file can say anything, so a shape function checks all that `compute` relies on. */
static bool takes_floats(const nnprobe_call *call, size_t input_count)
{
    if (call->input_count != input_count || call->output_count != 1)
        return false;
    for (size_t i = 0; i < input_count; i++)
        if (!call->inputs[i] || strcmp(call->inputs[i]->dtype, "float32") != 0)
            return false;
    return true;
}

static nnprobe_status sinh_shape(const nnprobe_call *call, nnprobe_error *err)
{
    if (!takes_floats(call, 1))
        return refuse(err, "Sinh takes one float32 tensor");
    *call->outputs[0] = *call->inputs[0];
    return NNPROBE_OK;
}

static nnprobe_status sinh_compute(const nnprobe_call *call, nnprobe_error *err)
{
    (void)err;
    const float *x = call->inputs[0]->data;
    float *y = call->outputs[0]->data;
    for (size_t i = 0, count = nnprobe_element_count(call->inputs[0]); i < count; i++)
        y[i] = sinhf(x[i]);
    return NNPROBE_OK;
}

/* Divides each row by its root mean square, and multiplies it by the weights. */
static nnprobe_status rms_norm_shape(const nnprobe_call *call, nnprobe_error *err)
{
    if (!takes_floats(call, 2))
        return refuse(err, "rms_norm takes two float32 tensors");
    const nnprobe_tensor *x = call->inputs[0], *weights = call->inputs[1];
    if (x->rank == 0 || weights->rank != 1 || weights->shape[0] != x->shape[x->rank - 1])
        return refuse(err, "rms_norm takes one weight for each element of a row");
    const nnprobe_attribute *eps = nnprobe_find_attribute(call, "eps");
    if (eps && (eps->count != 1 || !eps->floats))
        return refuse(err, "eps must be one float");
    *call->outputs[0] = *x;
    return NNPROBE_OK;
}

static nnprobe_status rms_norm_compute(const nnprobe_call *call, nnprobe_error *err)
{
    (void)err;
    const nnprobe_attribute *eps = nnprobe_find_attribute(call, "eps");
    const float *x = call->inputs[0]->data, *weights = call->inputs[1]->data;
    float *y = call->outputs[0]->data;
    size_t count = nnprobe_element_count(call->inputs[0]);
    size_t width = nnprobe_element_count(call->inputs[1]);
    for (size_t row = 0; row < count; row += width) {
        double squares = 0;
        for (size_t i = row; i < row + width; i++)
            squares += (double)x[i] * x[i];
        double factor = 1 / sqrt(squares / (double)width + (eps ? eps->floats[0] : 1e-6));
        for (size_t i = 0; i < width; i++)
            y[row + i] = (float)(x[row + i] * factor * weights[i]);
    }
    return NNPROBE_OK;
}

static const nnprobe_operator OPERATORS[] = {
    /* A TFLite custom operator. */
    {NNPROBE_PLUGIN_ABI, "custom", "Sinh", sinh_shape, sinh_compute, NULL},
    /* One kernel for an ONNX operator and a PyTorch one. */
    {NNPROBE_PLUGIN_ABI, "com.example", "RmsNorm", rms_norm_shape, rms_norm_compute, NULL},
    {NNPROBE_PLUGIN_ABI, "", "circle_custom.rms_norm.default", rms_norm_shape, rms_norm_compute,
     NULL},
};

const nnprobe_operator *nnprobe_plugin_operator(size_t index)
{
    return index < sizeof OPERATORS / sizeof OPERATORS[0] ? &OPERATORS[index] : NULL;
}
