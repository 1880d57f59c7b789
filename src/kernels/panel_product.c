#include "kernels/panel_product.h"

#include <stdlib.h>
#include <string.h>

/* A task takes a block of positions through a block of panels, a stretch of the depth at a time.
 * That part of a panel stays in the first cache, and the windows in the second. Short stretches
 * also keep the rounding error of float sums small. */
enum {
    BLOCK_POSITIONS = 36 * TILE_ROWS,
    BLOCK_PANELS = 8,
    BLOCK_COLUMNS = BLOCK_PANELS * TILE_COLUMNS,
    STRETCH_STEPS = 256
};

typedef struct product_job {
    const panel_product *product;
    size_t series;    /* A block stays within one: an image with channels first, else the batch. */
    size_t positions; /* Of a series. */
    size_t position_blocks, panel_blocks, block_columns, stretches;
    layer_loops cpu;
    /* For each thread, the sums as [panel][position][column]. Panels that are done in one stretch
     * share their place. NULL if every panel fits the result as it is. */
    char *scratch;
    size_t scratch_size, panel_size;
} product_job;

typedef struct block {
    size_t series, group, position, positions, output, outputs;
    char *scratch;
} block;

static void find_windows(const product_job *job, const block *b, const char **windows)
{
    const panel_product *p = job->product;
    const sliding *s = p->sliding;
    /* A run of windows is a row of an image; or, where each has but one, the whole batch. */
    bool is_dense = s->positions == 1;
    size_t length = is_dense ? p->batch : s->axes[WIDTH].output;
    size_t step = is_dense ? p->image_stride : s->axes[WIDTH].stride * s->channels;
    for (size_t done = 0; done < b->positions;) {
        size_t position = b->series * job->positions + b->position + done;
        size_t at = position / s->positions * p->image_stride + b->group * p->group_stride +
                    sliding_offset(s, position % s->positions);
        size_t end = min_size(done + length - position % length, b->positions);
        for (; done < end; done++, at += step)
            windows[done] = (const char *)p->image + at * p->element_size;
    }
}

static bool fits_result(const panel_product *p, size_t columns)
{
    return columns % TILE_COLUMNS == 0 && !p->result.channels_first && !p->result.finish;
}

static void multiply_block(const product_job *job, const block *b)
{
    const panel_product *p = job->product;
    const char *windows[BLOCK_POSITIONS];
    find_windows(job, b, windows);
    int64_t bias[BLOCK_COLUMNS] = {0};
    size_t sum_size = p->result.sum_size, channel = b->group * p->outputs + b->output;
    size_t position = b->series * job->positions + b->position;
    if (p->bias)
        memcpy(bias, (const char *)p->bias + channel * sum_size, b->outputs * sum_size);
    size_t panel_bytes = p->depth * STEP_BYTES, panels = panels_for(b->outputs);
    size_t row_size = TILE_COLUMNS * sum_size;
    const char *first =
        (const char *)p->panels +
        (b->group * panels_for(p->outputs) + b->output / TILE_COLUMNS) * panel_bytes;
    for (size_t i = 0; i < job->stretches; i++) {
        size_t from = p->depth * i / job->stretches, to = p->depth * (i + 1) / job->stretches;
        bool is_last = i + 1 == job->stretches;
        for (size_t panel = 0, count; panel < panels; panel += count) {
            size_t column = panel * TILE_COLUMNS, left = b->outputs - column;
            bool is_direct = fits_result(p, min_size(left, TILE_COLUMNS));
            count = p->takes_twins && left > TILE_COLUMNS &&
                            fits_result(p, min_size(left, 2 * TILE_COLUMNS)) == is_direct
                        ? 2
                        : 1;
            char *sums = is_direct
                             ? (char *)p->result.data +
                                   (position * p->result.channels + channel + column) * sum_size
                             : b->scratch + (job->stretches > 1 ? panel : 0) * job->panel_size;
            size_t stride = is_direct ? p->result.channels * sum_size : row_size;
            size_t to_twin = is_direct ? row_size : job->panel_size;
            const char *weights = first + panel * panel_bytes + from * STEP_BYTES;
            const char *next = panel + count < panels ? weights + count * panel_bytes
                               : !is_last             ? first + to * STEP_BYTES
                                                      : first + panels * panel_bytes;
            p->multiply(&(strip){windows,
                                 b->positions,
                                 p->offsets + from,
                                 to - from,
                                 weights,
                                 i ? sums : (char *)bias + column * sum_size,
                                 sums,
                                 i ? stride : 0,
                                 stride,
                                 next,
                                 is_last ? p->bounds : NO_BOUNDS,
                                 count == 2,
                                 {panel_bytes, i ? to_twin : row_size, to_twin}});
            for (size_t done = 0; is_last && !is_direct && done < count; done++)
                deliver_panel(&job->cpu, &p->result,
                              &(panel_sums){sums + done * to_twin, position, b->positions,
                                            channel + column + done * TILE_COLUMNS,
                                            min_size(left - done * TILE_COLUMNS, TILE_COLUMNS)});
        }
    }
}

static void run_block(void *context, size_t index, size_t worker)
{
    const product_job *job = context;
    const panel_product *p = job->product;
    block b = {.output = index % job->panel_blocks * job->block_columns};
    b.outputs = min_size(job->block_columns, p->outputs - b.output);
    index /= job->panel_blocks;
    b.group = index % p->groups;
    index /= p->groups;
    size_t part = index % job->position_blocks;
    b.series = index / job->position_blocks;
    b.position = job->positions * part / job->position_blocks;
    b.positions = job->positions * (part + 1) / job->position_blocks - b.position;
    b.scratch = job->scratch ? job->scratch + worker * job->scratch_size : NULL;
    multiply_block(job, &b);
}

static size_t task_count(const product_job *job)
{
    return job->series * job->position_blocks * job->product->groups * job->panel_blocks;
}

/* Blocks shrink until every thread has two, or they are hardly worth a thread's waking. Each sum
 * takes the same steps in any block, so results do not depend on this. */
static void cut_into_tasks(product_job *job, size_t threads)
{
    enum { LEAST_STEPS = 1 << 15, LEAST_POSITIONS = 2 * TILE_ROWS };
    const panel_product *p = job->product;
    double steps = (double)(p->batch * p->sliding->positions) * (double)p->depth *
                   (double)(p->groups * panels_for(p->outputs));
    job->position_blocks = parts_of(job->positions, BLOCK_POSITIONS);
    job->block_columns = BLOCK_COLUMNS;
    for (;;) {
        job->panel_blocks = parts_of(p->outputs, job->block_columns);
        size_t tasks = task_count(job);
        if (threads == 1 || tasks >= 2 * threads || steps < 2.0 * LEAST_STEPS * (double)tasks)
            return;
        if (job->block_columns > 2 * TILE_COLUMNS)
            job->block_columns /= 2;
        else if (job->positions / job->position_blocks >= 2 * LEAST_POSITIONS)
            job->position_blocks *= 2;
        else
            return;
    }
}

nnprobe_status multiply_panels(const panel_product *p, thread_pool *pool, nnprobe_error *err)
{
    product_job job = {.product = p,
                       .series = p->result.channels_first ? p->batch : 1,
                       .stretches = parts_of(p->depth, STRETCH_STEPS),
                       .cpu = layer_loops_for_cpu()};
    job.positions = p->sliding->positions * p->batch / job.series;
    cut_into_tasks(&job, thread_pool_size(pool));
    if (!fits_result(p, p->outputs)) {
        size_t at_once = job.stretches > 1 ? BLOCK_PANELS : 1 + p->takes_twins;
        job.panel_size =
            min_size(job.positions, BLOCK_POSITIONS) * TILE_COLUMNS * p->result.sum_size;
        job.scratch_size = min_size(panels_for(p->outputs), at_once) * job.panel_size;
        job.scratch = aligned_alloc(STEP_BYTES, thread_pool_size(pool) * job.scratch_size);
        TRY_ALLOC(job.scratch, err);
    }
    thread_pool_run(pool, task_count(&job), run_block, &job);
    free(job.scratch);
    return NNPROBE_OK;
}
