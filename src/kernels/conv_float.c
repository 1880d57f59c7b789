#include "kernels/conv_float.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/depthwise.h"
#include "kernels/panel_product.h"

typedef struct depthwise_job {
    const float_conv *conv;
    layer_loops cpu;
} depthwise_job;

static void depthwise_by_rows(const void *context, size_t plane, const float *padded)
{
    const depthwise_job *job = context;
    const float_conv *c = job->conv;
    const sliding *s = c->sliding;
    window_row row = sliding_row(s);
    size_t channel = plane % c->groups;
    float *out = c->out + plane * s->positions;
    for (size_t z = 0; z < s->axes[DEPTH].output; z++)
        for (size_t y = 0; y < s->axes[HEIGHT].output; y++, out += row.width)
            job->cpu.depthwise_plane(&row, padded + sliding_row_offset(s, z, y),
                                     c->weights + channel * s->taps, c->bias[channel], c->bounds,
                                     out);
}

/* Short rows would leave lanes empty. So a small plane is taken as one long row that runs through
 * its padding, and the results that straddle two rows are dropped. */
enum { SHORT_ROW = 32, SMALL_PLANE = 4096 };

static size_t plane_as_row(const sliding *s)
{
    const sliding_axis *x = &s->axes[WIDTH], *y = &s->axes[HEIGHT];
    return (y->output - 1) * x->padded + x->output;
}

static bool has_small_planes(const sliding *s)
{
    const sliding_axis *x = &s->axes[WIDTH];
    return s->axes[DEPTH].output == 1 && x->output < SHORT_ROW &&
           x->stride == s->axes[HEIGHT].stride && plane_as_row(s) <= SMALL_PLANE;
}

static void depthwise_as_one_row(const void *context, size_t plane, const float *padded)
{
    const depthwise_job *job = context;
    const float_conv *c = job->conv;
    const sliding *s = c->sliding;
    const sliding_axis *x = &s->axes[WIDTH];
    window_row row = sliding_row(s);
    row.width = plane_as_row(s);
    float results[SMALL_PLANE];
    size_t channel = plane % c->groups;
    job->cpu.depthwise_plane(&row, padded, c->weights + channel * s->taps, c->bias[channel],
                             c->bounds, results);
    loops_for_cpu()->copy_rows(results, x->padded, c->out + plane * s->positions, x->output,
                               s->axes[HEIGHT].output, x->output);
}

nnprobe_status conv_float(const float_conv *c, thread_pool *pool, nnprobe_error *err)
{
    bool is_depthwise = c->inputs == 1 && c->outputs == 1;
    if (is_depthwise && c->channels_first) {
        planes_visit(c->planes, pool,
                     has_small_planes(c->sliding) ? depthwise_as_one_row : depthwise_by_rows,
                     &(depthwise_job){c, layer_loops_for_cpu()});
        return NNPROBE_OK;
    }
    if (is_depthwise)
        return conv_depthwise(&(depthwise_conv){.loop = layer_loops_for_cpu().depthwise_floats,
                                                .sliding = c->sliding,
                                                .image = c->image,
                                                .weights = c->weights,
                                                .bias = c->bias,
                                                .sum_size = sizeof(float),
                                                .bounds = c->bounds,
                                                .out = c->out},
                              pool, err);
    const sliding *s = c->sliding;
    size_t depth = c->inputs * s->taps, channel_stride = c->channels_first ? s->cells : 1;
    size_t *offsets = calloc(depth + 1, sizeof *offsets);
    TRY_ALLOC(offsets, err);
    for (size_t input = 0; input < c->inputs; input++)
        for (size_t tap = 0; tap < s->taps; tap++)
            offsets[c->channels_first ? input * s->taps + tap : tap * c->inputs + input] =
                (input * channel_stride + s->tap_offsets[tap]) * sizeof(float);
    const layer_loops cpu = layer_loops_for_cpu();
    panel_product product = {
        .multiply = cpu.float_strip,
        .takes_twins = cpu.takes_twins,
        .sliding = s,
        .batch = c->batch,
        .groups = c->groups,
        .outputs = c->outputs,
        .image = c->image,
        .element_size = sizeof(float),
        .image_stride = c->groups * c->inputs * s->cells,
        .group_stride = c->inputs * channel_stride,
        .offsets = offsets,
        .depth = depth,
        .panels = c->weights,
        .bias = c->bias,
        .bounds = c->bounds,
        .result = {c->out, c->groups * c->outputs, s->positions, c->channels_first, sizeof(float)}};
    nnprobe_status status = multiply_panels(&product, pool, err);
    free(offsets);
    return status;
}

enum { THIN_OUTPUTS = 1024 };

static void run_thin_block(void *context, size_t index, size_t worker)
{
    (void)worker;
    const thin_layer *l = context;
    const layer_loops cpu = layer_loops_for_cpu();
    size_t row = index % l->rows, first = index / l->rows * THIN_OUTPUTS;
    size_t count = min_size(THIN_OUTPUTS, l->outputs - first);
    const float *in = l->in + row * l->inputs;
    const char *weights = l->weights;
    float *out = l->out + row * l->outputs + first;
    memcpy(out, l->bias + first, count * sizeof *out);
    if (!l->outputs_first && l->inputs > 0)
        cpu.add_weighted_rows(in, l->inputs, weights + first * sizeof *out, l->outputs, out, count);
    for (size_t i = 0; l->outputs_first && i < count; i++)
        out[i] += cpu.dot(in, weights + (first + i) * l->inputs * sizeof *out, l->inputs);
}

void apply_thin_layer(const thin_layer *layer, thread_pool *pool)
{
    size_t blocks = round_up(layer->outputs, THIN_OUTPUTS) / THIN_OUTPUTS;
    thread_pool_run(pool, layer->rows * blocks, run_thin_block, (void *)layer);
}
