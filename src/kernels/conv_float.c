#include "kernels/conv_float.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/gemm.h"
#include "kernels/parallel.h"

/* A tile's windows are copied side by side (im2col) and multiplied by the weights. The copy should
 * stay in the cache, but BLIS repacks the weights for each tile, so tiles cannot be tiny. */
enum { TILE_FLOATS = 1 << 16, LEAST_POSITIONS = 96, MOST_POSITIONS = 192, TILE_OUTPUTS = 768 };

typedef struct conv_job {
    const float_conv *conv;
    const loops *cpu;
    size_t depth;
    size_t positions; /* Of one matrix product: an image with channels first, else the batch. */
    size_t tile_positions, position_tiles, output_tiles;
    float *scratch; /* NULL when the image is its own im2col. */
} conv_job;

typedef struct conv_tile {
    size_t image, group, position, positions, output, outputs;
} conv_tile;

static void fill(float *out, float value, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = value;
}

static void depthwise_rows(const void *context, size_t first, size_t end)
{
    const conv_job *job = context;
    const float_conv *c = job->conv;
    const sliding *s = c->sliding;
    window_row row = sliding_row(s);
    for (size_t r = first; r < end; r++) {
        size_t position = r * row.width;
        size_t channel = c->channels_first ? position / s->positions % c->groups : 0;
        const float *in = c->image + sliding_offset(s, position);
        float *out = c->out + position * s->channels;
        if (c->bias && !c->channels_first)
            for (size_t x = 0; x < row.width; x++)
                memcpy(out + x * s->channels, c->bias, s->channels * sizeof *out);
        else
            fill(out, c->bias ? c->bias[channel] : 0, row.width * s->channels);
        job->cpu->window_dot(&row, in, c->weights + channel * s->taps, out);
    }
}

/* As [input, tap, position]. */
static void gather_planes(const conv_job *job, const conv_tile *t, const float *planes, float *out)
{
    const sliding *s = job->conv->sliding;
    const sliding_axis *x = &s->axes[WIDTH];
    for (size_t done = 0, count; done < t->positions; done += count) {
        size_t position = t->position + done;
        count = min_size(x->output - position % x->output, t->positions - done);
        const float *plane = planes + sliding_offset(s, position);
        float *to = out + done;
        for (size_t i = 0; i < job->conv->inputs; i++, plane += s->cells)
            for (size_t tap = 0; tap < s->taps; tap++, to += t->positions)
                job->cpu->copy_stepped(plane + s->tap_offsets[tap], x->stride, to, count);
    }
}

/* As [position, tap, input]. */
static void gather_cells(const conv_job *job, const conv_tile *t, const float *image, float *out)
{
    const float_conv *c = job->conv;
    const sliding *s = c->sliding;
    size_t adjacent = c->groups == 1 && s->axes[WIDTH].dilation == 1 ? s->axes[WIDTH].size : 1;
    size_t run = adjacent * c->inputs;
    for (size_t p = 0; p < t->positions; p++) {
        const float *corner = image + sliding_offset(s, t->position + p);
        for (size_t tap = 0; tap < s->taps; tap += adjacent, out += run)
            memcpy(out, corner + s->tap_offsets[tap], run * sizeof *out);
    }
}

static void multiply_planes(const conv_job *job, const conv_tile *t, float *scratch)
{
    const float_conv *c = job->conv;
    size_t group = t->image * c->groups + t->group, filter = t->group * c->outputs + t->output;
    const float *planes = c->image + group * c->inputs * c->sliding->cells;
    float *out = c->out + (group * c->outputs + t->output) * job->positions + t->position;
    matrix windows = {(float *)planes + t->position, job->positions, 1};
    if (scratch) {
        gather_planes(job, t, planes, scratch);
        windows = (matrix){scratch, t->positions, 1};
    }
    for (size_t o = 0; c->bias && o < t->outputs; o++)
        fill(out + o * job->positions, c->bias[filter + o], t->positions);
    matrix weights = {(float *)c->weights + filter * job->depth, job->depth, 1};
    gemm(&(gemm_problem){DTYPE_FLOAT32,
                         t->outputs,
                         t->positions,
                         job->depth,
                         weights,
                         windows,
                         {out, job->positions, 1},
                         c->bias != NULL});
}

static void multiply_cells(const conv_job *job, const conv_tile *t, float *scratch)
{
    const float_conv *c = job->conv;
    size_t filter = t->group * c->outputs + t->output, filters = c->groups * c->outputs;
    const float *image = c->image + t->group * c->inputs;
    float *out = c->out + t->position * filters + filter;
    matrix windows = {scratch, job->depth, 1};
    if (scratch)
        gather_cells(job, t, image, scratch);
    else
        windows =
            (matrix){(float *)image + t->position * c->sliding->channels, c->sliding->channels, 1};
    for (size_t p = 0; c->bias && p < t->positions; p++)
        memcpy(out + p * filters, c->bias + filter, t->outputs * sizeof *out);
    matrix weights = {(float *)c->weights + filter * job->depth, 1, job->depth};
    gemm(&(gemm_problem){DTYPE_FLOAT32,
                         t->positions,
                         t->outputs,
                         job->depth,
                         windows,
                         weights,
                         {out, filters, 1},
                         c->bias != NULL});
}

static void run_tile(void *context, size_t index, size_t worker)
{
    const conv_job *job = context;
    const float_conv *c = job->conv;
    conv_tile t = {.output = index % job->output_tiles * TILE_OUTPUTS};
    index /= job->output_tiles;
    t.position = index % job->position_tiles * job->tile_positions;
    index /= job->position_tiles;
    t.group = index % c->groups;
    t.image = index / c->groups;
    t.outputs = min_size(TILE_OUTPUTS, c->outputs - t.output);
    t.positions = min_size(job->tile_positions, job->positions - t.position);
    float *scratch = job->scratch ? job->scratch + worker * job->tile_positions * job->depth : NULL;
    (c->channels_first ? multiply_planes : multiply_cells)(job, &t, scratch);
}

static void choose_tiles(conv_job *job)
{
    size_t wanted = max_size(TILE_FLOATS / max_size(job->depth, 1), LEAST_POSITIONS);
    size_t tiles = max_size(job->positions / min_size(wanted, MOST_POSITIONS), 1);
    job->tile_positions =
        min_size(round_up((job->positions + tiles - 1) / tiles, 16), job->positions);
    job->position_tiles = round_up(job->positions, job->tile_positions) / job->tile_positions;
    job->output_tiles = round_up(job->conv->outputs, TILE_OUTPUTS) / TILE_OUTPUTS;
}

static bool is_pointwise(const sliding *s)
{
    for (int i = 0; i < SLIDING_AXES; i++)
        if (s->axes[i].stride > 1 && s->axes[i].output > 1)
            return false;
    return s->taps == 1 && s->cells == s->positions;
}

nnprobe_status conv_float(const float_conv *c, thread_pool *pool, nnprobe_error *err)
{
    const sliding *s = c->sliding;
    conv_job job = {.conv = c, .cpu = loops_for_cpu(), .depth = c->inputs * s->taps};
    if (c->inputs == 1 && c->outputs == 1) {
        parallel_ranges(pool, sliding_row_count(s), s->axes[WIDTH].output * s->channels * s->taps,
                        depthwise_rows, &job);
        return NNPROBE_OK;
    }
    size_t products = c->channels_first ? c->batch : 1;
    job.positions = s->positions * c->batch / products;
    choose_tiles(&job);
    if (!is_pointwise(s) && job.depth > 0) {
        job.scratch = reallocarray(NULL, thread_pool_size(pool) * job.tile_positions,
                                   job.depth * sizeof(float));
        TRY_ALLOC(job.scratch, err);
    }
    thread_pool_run(pool, products * c->groups * job.position_tiles * job.output_tiles, run_tile,
                    &job);
    free(job.scratch);
    return NNPROBE_OK;
}
