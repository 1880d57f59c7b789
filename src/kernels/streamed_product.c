#include "kernels/streamed_product.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/layer_loops.h"

enum {
    PANELS = STREAMED_OUTPUTS / TILE_COLUMNS,
    PANEL_SIZE = STREAMED_INPUTS * TILE_COLUMNS,
    /* Their inputs stay in the second cache while all of a tile's panels pass over them. */
    BLOCK_ROWS = 16 * TILE_ROWS,
    /* With no more rows than this, packing would cost more than the product. */
    THIN_ROWS = 2,
    /* Bounds the scratch memory. Unpacking again for so many rows costs next to nothing. */
    MOST_ROWS = 12 * BLOCK_ROWS
};

typedef struct streamed_job {
    const streamed_product *product;
    layer_loops cpu;
    transpose_loop *transpose;
    size_t first_output;
    /* The input as [stretch of STREAMED_INPUTS][row][input]. As it is given, its rows tend to lie a
     * power of two apart, and to evict each other from the caches. */
    float *stretches;
    size_t offsets[STREAMED_INPUTS];
    float *scratch; /* For each thread: the panels, and the sums as [panel][row][column]. */
    size_t scratch_size;
} streamed_job;

static void multiply_thin(void *context, size_t index, size_t worker)
{
    (void)worker;
    const streamed_job *job = context;
    const streamed_product *p = job->product;
    float weights[STREAMED_MOST_READ];
    size_t first = job->first_output + index * STREAMED_OUTPUTS;
    for (size_t output = first; output < min_size(first + STREAMED_OUTPUTS, p->outputs); output++) {
        float sums[THIN_ROWS] = {0};
        for (size_t input = 0; input < p->inputs; input += STREAMED_MOST_READ) {
            size_t depth = min_size(STREAMED_MOST_READ, p->inputs - input);
            p->read(p->weights, output, input, depth, weights);
            for (size_t row = 0; row < p->rows; row++)
                sums[row] += job->cpu.dot(p->in + row * p->inputs + input, weights, depth);
        }
        for (size_t row = 0; row < p->rows; row++)
            p->out[row * p->outputs + output] = sums[row] + (p->bias ? p->bias[output] : 0);
    }
}

static void pack_panel(const streamed_job *job, size_t output, size_t input, size_t depth,
                       float *panel)
{
    const streamed_product *p = job->product;
    float weights[TILE_COLUMNS][STREAMED_INPUTS];
    for (size_t i = 0; i < TILE_COLUMNS; i++) {
        if (output + i < p->outputs)
            p->read(p->weights, output + i, input, depth, weights[i]);
        else
            memset(weights[i], 0, sizeof weights[i]);
    }
    job->transpose(weights, STREAMED_INPUTS, panel, TILE_COLUMNS, TILE_COLUMNS, depth);
}

static void pack_tile(const streamed_job *job, size_t output, size_t outputs, size_t input,
                      float *panels)
{
    const streamed_product *p = job->product;
    size_t depth = min_size(STREAMED_INPUTS, p->inputs - input);
    for (size_t i = 0; !p->has_inputs_first && i * TILE_COLUMNS < outputs; i++)
        pack_panel(job, output + i * TILE_COLUMNS, input, depth, panels + i * PANEL_SIZE);
    float row[PANELS][TILE_COLUMNS] = {{0}};
    for (size_t k = 0; p->has_inputs_first && k < depth; k++) {
        p->read(p->weights, input + k, output, outputs, (float *)row);
        for (size_t i = 0; i < PANELS; i++)
            memcpy(panels + i * PANEL_SIZE + k * TILE_COLUMNS, row[i], sizeof row[i]);
    }
}

static void add_stretch(const streamed_job *job, size_t input, size_t panels, const float *bias,
                        float *scratch)
{
    const streamed_product *p = job->product;
    const char *rows[BLOCK_ROWS];
    size_t step = 1 + job->cpu.takes_twins, to_twin = p->rows * STEP_BYTES;
    for (size_t first = 0; first < p->rows; first += BLOCK_ROWS) {
        size_t count = min_size(BLOCK_ROWS, p->rows - first);
        for (size_t i = 0; i < count; i++)
            rows[i] =
                (const char *)(job->stretches + input * p->rows + (first + i) * STREAMED_INPUTS);
        for (size_t i = 0; i < panels; i += step) {
            const float *panel = scratch + i * PANEL_SIZE;
            float *sums =
                scratch + (size_t)PANELS * PANEL_SIZE + (i * p->rows + first) * TILE_COLUMNS;
            job->cpu.float_strip(
                &(strip){rows,
                         count,
                         job->offsets,
                         min_size(STREAMED_INPUTS, p->inputs - input),
                         (const char *)panel,
                         (const char *)(input ? sums : bias + i * TILE_COLUMNS),
                         (char *)sums,
                         input ? STEP_BYTES : 0,
                         STEP_BYTES,
                         (const char *)(scratch + (i + step) % panels * PANEL_SIZE),
                         NO_BOUNDS,
                         job->cpu.takes_twins && i + 1 < panels,
                         {PANEL_SIZE * sizeof(float), input ? to_twin : STEP_BYTES, to_twin}});
        }
    }
}

static void multiply_tiles(void *context, size_t index, size_t worker)
{
    const streamed_job *job = context;
    const streamed_product *p = job->product;
    size_t output = job->first_output + index * STREAMED_OUTPUTS;
    size_t outputs = min_size(STREAMED_OUTPUTS, p->outputs - output);
    size_t panels = round_up(outputs, TILE_COLUMNS) / TILE_COLUMNS;
    float *scratch = job->scratch + worker * job->scratch_size, bias[STREAMED_OUTPUTS] = {0};
    if (p->bias)
        memcpy(bias, p->bias + output, outputs * sizeof *bias);
    for (size_t input = 0; input < p->inputs; input += STREAMED_INPUTS) {
        pack_tile(job, output, outputs, input, scratch);
        add_stretch(job, input, panels, bias, scratch);
    }
    const float *sums = scratch + (size_t)PANELS * PANEL_SIZE;
    for (size_t row = 0; row < p->rows; row++)
        for (size_t i = 0; i < panels; i++)
            memcpy(p->out + row * p->outputs + output + i * TILE_COLUMNS,
                   sums + (i * p->rows + row) * TILE_COLUMNS,
                   min_size(TILE_COLUMNS, outputs - i * TILE_COLUMNS) * sizeof *sums);
}

static void gather_stretch(void *context, size_t index, size_t worker)
{
    (void)worker;
    const streamed_job *job = context;
    const streamed_product *p = job->product;
    size_t input = index * STREAMED_INPUTS, depth = min_size(STREAMED_INPUTS, p->inputs - input);
    for (size_t row = 0; row < p->rows; row++)
        memcpy(job->stretches + input * p->rows + row * STREAMED_INPUTS,
               p->in + row * p->inputs + input, depth * sizeof *p->in);
}

static void run_slabs(streamed_job *job, thread_task *task, thread_pool *pool)
{
    const streamed_product *p = job->product;
    size_t slab = p->forget ? p->slab : p->outputs;
    for (job->first_output = 0; job->first_output < p->outputs; job->first_output += slab) {
        size_t count = min_size(slab, p->outputs - job->first_output);
        thread_pool_run(pool, parts_of(count, STREAMED_OUTPUTS), task, job);
        if (p->forget)
            p->forget(p->weights, job->first_output, count);
    }
}

static nnprobe_status multiply_in_tiles(streamed_job *job, thread_pool *pool, nnprobe_error *err)
{
    const streamed_product *whole = job->product;
    size_t inputs = round_up(whole->inputs, STREAMED_INPUTS);
    size_t rows = min_size(whole->rows, MOST_ROWS);
    job->scratch_size = PANELS * (PANEL_SIZE + rows * TILE_COLUMNS);
    job->stretches = aligned_alloc(
        STEP_BYTES, (rows * inputs + thread_pool_size(pool) * job->scratch_size) * sizeof(float));
    TRY_ALLOC(job->stretches, err);
    job->scratch = job->stretches + rows * inputs;
    for (size_t i = 0; i < STREAMED_INPUTS; i++)
        job->offsets[i] = i * sizeof(float);
    for (size_t first = 0; first < whole->rows; first += rows) {
        streamed_product part = *whole;
        part.rows = min_size(rows, whole->rows - first);
        part.in += first * whole->inputs;
        part.out += first * whole->outputs;
        job->product = &part;
        thread_pool_run(pool, inputs / STREAMED_INPUTS, gather_stretch, job);
        run_slabs(job, multiply_tiles, pool);
    }
    job->product = whole;
    free(job->stretches);
    return NNPROBE_OK;
}

nnprobe_status multiply_streamed(const streamed_product *p, thread_pool *pool, nnprobe_error *err)
{
    streamed_job job = {p, layer_loops_for_cpu(), loops_for_cpu()->transpose_words};
    if (p->rows == 0)
        return NNPROBE_OK;
    if (p->rows > THIN_ROWS || p->has_inputs_first)
        return multiply_in_tiles(&job, pool, err);
    run_slabs(&job, multiply_thin, pool);
    return NNPROBE_OK;
}
