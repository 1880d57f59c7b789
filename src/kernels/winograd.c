#include "kernels/winograd.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/copy.h"
#include "kernels/panel_product.h"

/* A task takes a rectangle of patches through some panels. It transforms each stretch of a panel
 * when it needs it, which takes less time than reading larger weights from memory would. */
enum { MOST_PATCHES = 64, BLOCK_PANELS = 8 };

/* How one axis is shared out, in patches. */
typedef struct axis_parts {
    size_t patches, parts, longest;
} axis_parts;

/* Sizes and strides count bytes. Each stride from one cell of the patches to the next has a spare
 * cache line, so that the cells do not compete for one place in the cache. */
typedef struct winograd_job {
    const winograd_layer *layer;
    layer_loops cpu;
    const winograd_loops *loops;
    size_t element_size, steps, stretches;
    axis_parts down, across;
    size_t panels, twins, panel_shares;
    size_t pixel_size, stretch_size; /* Of all inputs and of one stretch, in whole vectors. */
    size_t input_stride, sum_stride;
    size_t tap_stride, step_stride; /* In a panel. */
    size_t offsets[MOST_FILTER_STEPS];
    char *scratch;
    size_t scratch_size, area_size;
    atomic_bool is_finite;
} winograd_job;

/* One task's results. The last patch of an odd axis reaches past them. */
typedef struct rectangle {
    size_t image, top, left, height, width;
    size_t down, across; /* Patches. */
    char *area;          /* First the part of the image that they read; then one panel's results. */
    char *inputs;        /* [stretch][cell][patch][input] */
    char *filters;       /* [twin][cell][step][column] */
    char *sums;          /* [panel][cell][patch][column] */
} rectangle;

typedef struct span {
    size_t skipped, first, length;
} span;

/* Which of the cells that a run of patches reads lie in the image. */
static span span_in_image(const sliding_axis *axis, size_t first, size_t patches)
{
    size_t start = max_size(first, axis->before);
    size_t end = min_size(first + 2 * patches + 2, axis->before + axis->input);
    return end > start ? (span){start - first, start - axis->before, end - start} : (span){0};
}

static size_t depth_of(const winograd_job *job, size_t stretch)
{
    return min_size(MOST_FILTER_STEPS, job->steps - stretch * MOST_FILTER_STEPS);
}

static char *inputs_of(const winograd_job *job, const rectangle *r, size_t stretch, size_t cell)
{
    return r->inputs + (stretch * PATCH_CELLS + cell) * job->input_stride;
}

static void load_inputs(const winograd_job *job, const rectangle *r)
{
    const winograd_layer *l = job->layer;
    const sliding *s = l->sliding;
    span y = span_in_image(&s->axes[HEIGHT], r->top, r->down);
    span x = span_in_image(&s->axes[WIDTH], r->left, r->across);
    size_t row_size = (2 * r->across + 2) * job->pixel_size, size = job->element_size;
    size_t width = s->axes[WIDTH].input, cells = width * s->axes[HEIGHT].input;
    size_t pixel = l->takes_channels_first ? 1 : s->channels;
    size_t corner = r->image * cells * s->channels + (y.first * width + x.first) * pixel;
    memset(r->area, 0, (2 * r->down + 2) * row_size);
    copy_strided(&(shape){3, {(dim)y.length, (dim)x.length, (dim)s->channels}}, size,
                 (const char *)l->image + corner * size,
                 (int64_t[]){(int64_t)(width * pixel), (int64_t)pixel,
                             l->takes_channels_first ? (int64_t)cells : 1},
                 r->area + y.skipped * row_size + x.skipped * job->pixel_size,
                 (int64_t[]){(int64_t)(row_size / size), (int64_t)(job->pixel_size / size), 1});
    for (size_t i = 0; i < job->stretches; i++) {
        for (size_t patch = 0; patch < r->down * r->across; patch++) {
            size_t at = 2 * (patch / r->across * row_size + patch % r->across * job->pixel_size);
            job->loops->transform_patch(
                &(image_patch){r->area + at + i * MOST_FILTER_STEPS * CELL_BYTES, depth_of(job, i),
                               row_size, job->pixel_size},
                inputs_of(job, r, i, 0) + patch * job->stretch_size, job->input_stride);
        }
    }
}

static const char *weights_of(const winograd_job *job, size_t panel, size_t stretch)
{
    return (const char *)job->layer->panels + panel * FILTER_TAPS * job->steps * STEP_BYTES +
           stretch * MOST_FILTER_STEPS * job->step_stride;
}

/* Panels that go through the stretches together, so that the inputs are fetched once for all. */
typedef struct panel_block {
    size_t first, end;
} panel_block;

static char *sums_of(const winograd_job *job, const rectangle *r, size_t place)
{
    return r->sums +
           (job->stretches > 1 ? place : place % job->twins) * PATCH_CELLS * job->sum_stride;
}

static void add_stretch(const winograd_job *job, const rectangle *r, panel_block b, size_t panel,
                        size_t stretch)
{
    static const int32_t ZEROS[TILE_COLUMNS];
    size_t depth = depth_of(job, stretch);
    size_t count = min_size(job->twins, b.end - panel);
    size_t filter_twin = PATCH_CELLS * FILTER_CELL_STRIDE, sum_twin = PATCH_CELLS * job->sum_stride;
    for (size_t i = 0; i < count; i++)
        job->loops->transform_filters(&(filter_steps){weights_of(job, panel + i, stretch), depth,
                                                      job->tap_stride, job->step_stride},
                                      r->filters + i * filter_twin);
    const char *next = panel + count < b.end          ? weights_of(job, panel + count, stretch)
                       : stretch + 1 < job->stretches ? weights_of(job, b.first, stretch + 1)
                                                      : weights_of(job, b.end % job->panels, 0);
    const char *rows[MOST_PATCHES];
    for (size_t cell = 0; cell < PATCH_CELLS; cell++) {
        for (size_t i = 0; i < r->down * r->across; i++)
            rows[i] = inputs_of(job, r, stretch, cell) + i * job->stretch_size;
        char *sums = sums_of(job, r, panel - b.first) + cell * job->sum_stride;
        /* Each of the first cells brings a ninth of the next stretch into the cache. */
        size_t ninth =
            min_size(cell, FILTER_TAPS - 1) * max_size(job->tap_stride, depth * STEP_BYTES);
        (job->layer->is_float ? job->cpu.float_strip : job->cpu.integer_strip)(
            &(strip){rows,
                     r->down * r->across,
                     job->offsets,
                     depth,
                     r->filters + cell * FILTER_CELL_STRIDE,
                     stretch ? sums : (const char *)ZEROS,
                     sums,
                     stretch ? STEP_BYTES : 0,
                     STEP_BYTES,
                     next + ninth,
                     NO_BOUNDS,
                     count == 2,
                     {filter_twin, stretch ? sum_twin : 0, sum_twin}});
    }
}

static bool store_panel(const winograd_job *job, const rectangle *r, size_t panel, const char *sums)
{
    const winograd_layer *l = job->layer;
    const sliding *s = l->sliding;
    size_t channel = panel * TILE_COLUMNS, width = s->axes[WIDTH].output;
    size_t columns = min_size(l->result.channels - channel, TILE_COLUMNS);
    int32_t bias[TILE_COLUMNS] = {0};
    memcpy(bias, (const char *)l->bias + channel * sizeof *bias, columns * sizeof *bias);
    bool is_finite = job->loops->restore_patches(
        &(patch_sums){sums, job->sum_stride, r->height, r->width, bias, l->bounds}, r->area);
    size_t rows_at_once = r->width == width ? r->height : 1;
    for (size_t y = 0; y < r->height; y += rows_at_once)
        deliver_panel(&job->cpu, &l->result,
                      &(panel_sums){r->area + y * r->width * STEP_BYTES,
                                    r->image * s->positions + (r->top + y) * width + r->left,
                                    rows_at_once * r->width, channel, columns});
    return is_finite;
}

static size_t part_start(const axis_parts *axis, size_t part)
{
    return axis->patches * part / axis->parts;
}

static rectangle rectangle_of(const winograd_job *job, size_t index, size_t worker)
{
    const sliding *s = job->layer->sliding;
    size_t x = index % job->across.parts, y = index / job->across.parts % job->down.parts;
    rectangle r = {.image = index / job->across.parts / job->down.parts,
                   .top = 2 * part_start(&job->down, y),
                   .left = 2 * part_start(&job->across, x),
                   .down = part_start(&job->down, y + 1) - part_start(&job->down, y),
                   .across = part_start(&job->across, x + 1) - part_start(&job->across, x),
                   .area = job->scratch + worker * job->scratch_size};
    r.height = min_size(2 * r.down, s->axes[HEIGHT].output - r.top);
    r.width = min_size(2 * r.across, s->axes[WIDTH].output - r.left);
    r.inputs = r.area + job->area_size;
    r.filters = inputs_of(job, &r, job->stretches, 0);
    r.sums = r.filters + job->twins * PATCH_CELLS * FILTER_CELL_STRIDE;
    return r;
}

static void run_task(void *context, size_t index, size_t worker)
{
    winograd_job *job = context;
    rectangle r = rectangle_of(job, index / job->panel_shares, worker);
    load_inputs(job, &r);
    size_t share = index % job->panel_shares, end = job->panels * (share + 1) / job->panel_shares;
    for (panel_block b = {job->panels * share / job->panel_shares}; b.first < end;
         b.first = b.end) {
        b.end = min_size(b.first + BLOCK_PANELS, end);
        for (size_t stretch = 0; stretch < job->stretches; stretch++) {
            for (size_t panel = b.first; panel < b.end; panel++) {
                if ((panel - b.first) % job->twins == 0)
                    add_stretch(job, &r, b, panel, stretch);
                if (stretch + 1 == job->stretches &&
                    !store_panel(job, &r, panel, sums_of(job, &r, panel - b.first)))
                    atomic_store(&job->is_finite, false);
            }
        }
    }
}

static axis_parts share_axis(const sliding_axis *axis, size_t most)
{
    size_t patches = (axis->output + 1) / 2, parts = parts_of(patches, most);
    return (axis_parts){patches, parts, parts_of(patches, parts)};
}

/* A patch's sums take the same steps in any task, so results do not depend on this. */
static size_t cut_into_tasks(winograd_job *job, size_t threads)
{
    const sliding *s = job->layer->sliding;
    job->across = share_axis(&s->axes[WIDTH], MOST_PATCHES / 2);
    job->down = share_axis(&s->axes[HEIGHT], MOST_PATCHES / job->across.longest);
    size_t rectangles = s->images * job->down.parts * job->across.parts;
    /* Each share of the panels transforms the patches again. */
    job->panel_shares = min_size(parts_of(threads, rectangles), parts_of(job->panels, job->twins));
    return rectangles * job->panel_shares;
}

static void lay_out_scratch(winograd_job *job)
{
    size_t down = job->down.longest, across = job->across.longest;
    job->area_size = (2 * down + 2) * (2 * across + 2) * job->pixel_size;
    job->stretch_size = min_size(job->pixel_size, (size_t)MOST_FILTER_STEPS * CELL_BYTES);
    job->input_stride = (down * across * job->stretch_size) | STEP_BYTES;
    job->sum_stride = (down * across * STEP_BYTES) | STEP_BYTES;
    job->scratch_size = job->area_size + PATCH_CELLS * (job->stretches * job->input_stride +
                                                        job->twins * FILTER_CELL_STRIDE +
                                                        BLOCK_PANELS * job->sum_stride);
}

nnprobe_status winograd_convolve(const winograd_layer *layer, thread_pool *pool, bool *is_finite,
                                 nnprobe_error *err)
{
    winograd_job job = {layer, layer_loops_for_cpu(),
                        .element_size = layer->is_float ? sizeof(float) : sizeof(int16_t),
                        .panels = panels_for(layer->result.channels), .is_finite = true};
    job.loops = layer->is_float ? &job.cpu.winograd_floats : &job.cpu.winograd_integers;
    job.twins = 1 + job.cpu.takes_twins;
    job.steps = layer->sliding->channels * job.element_size / CELL_BYTES;
    job.stretches = parts_of(job.steps, MOST_FILTER_STEPS);
    job.pixel_size = round_up(job.steps * CELL_BYTES, STEP_BYTES);
    job.tap_stride = (layer->takes_channels_first ? 1 : job.steps) * STEP_BYTES;
    job.step_stride = (layer->takes_channels_first ? FILTER_TAPS : 1) * (size_t)STEP_BYTES;
    for (size_t i = 0; i < MOST_FILTER_STEPS; i++)
        job.offsets[i] = i * CELL_BYTES;
    size_t tasks = cut_into_tasks(&job, thread_pool_size(pool));
    lay_out_scratch(&job);
    TRY_ALLOC(job.scratch = aligned_alloc(STEP_BYTES, thread_pool_size(pool) * job.scratch_size),
              err);
    thread_pool_run(pool, tasks, run_task, &job);
    free(job.scratch);
    *is_finite = atomic_load(&job.is_finite);
    return NNPROBE_OK;
}
