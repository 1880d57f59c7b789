#include "kernels/conv_integer.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/fixed_point.h"
#include "kernels/parallel.h"

/* A task takes a block of positions through a few panels of TILE_COLUMNS filters. */
enum { BLOCK_POSITIONS = 16 * TILE_ROWS, BLOCK_PANELS = 8 };

typedef struct conv_job {
    const integer_conv *conv;
    const loops *cpu;
    size_t *run_offsets;
    size_t positions, panel_blocks;
} conv_job;

static bool is_depthwise(const filter_layout *f)
{
    return f->inputs == 1 && f->outputs == 1;
}

static size_t run_count(const filter_layout *f)
{
    return f->taps / f->adjacent_taps;
}

/* An odd run is filled up with a weight of 0. */
static size_t pairs_per_run(const filter_layout *f)
{
    return (f->adjacent_taps * f->inputs + 1) / 2;
}

static size_t panels_per_group(const filter_layout *f)
{
    return round_up(f->outputs, TILE_COLUMNS) / TILE_COLUMNS;
}

static size_t panel_size(const filter_layout *f)
{
    return run_count(f) * pairs_per_run(f) * 2 * TILE_COLUMNS;
}

size_t packed_filter_size(const filter_layout *f)
{
    return f->groups * (is_depthwise(f) ? f->taps : panels_per_group(f) * panel_size(f));
}

void pack_filter(const filter_layout *f, size_t channel, const int16_t *filter, int16_t *packed)
{
    if (is_depthwise(f)) {
        for (size_t t = 0; t < f->taps; t++)
            packed[t * f->groups + channel] = filter[t];
        return;
    }
    size_t group = channel / f->outputs, output = channel % f->outputs;
    size_t panel = group * panels_per_group(f) + output / TILE_COLUMNS;
    size_t at = panel * panel_size(f) + output % TILE_COLUMNS * 2;
    size_t length = f->adjacent_taps * f->inputs, runs = run_count(f);
    for (size_t run = 0; run < runs; run++, filter += length) {
        for (size_t i = 0; i < length; i += 2, at += 2 * TILE_COLUMNS) {
            packed[at] = filter[i];
            packed[at + 1] = (int16_t)(i + 1 < length ? filter[i + 1] : 0);
        }
    }
}

static void window_dot_wide(const window_row *row, const int16_t *in, const int16_t *weights,
                            uint64_t *out)
{
    for (size_t x = 0; x < row->width; x++, in += row->step, out += row->channels)
        for (size_t t = 0; t < row->taps; t++)
            for (size_t c = 0; c < row->channels; c++)
                out[c] += (uint64_t)(in[row->tap_offsets[t] + c] * weights[t * row->channels + c]);
}

static void depthwise_rows(const void *context, size_t first, size_t end)
{
    const conv_job *job = context;
    const integer_conv *c = job->conv;
    window_row row = sliding_row(c->sliding);
    size_t cell_bytes = row.channels * (c->is_wide ? sizeof(int64_t) : sizeof(int32_t));
    for (size_t r = first; r < end; r++) {
        const int16_t *in = c->image + sliding_offset(c->sliding, r * row.width);
        void *out = (char *)c->out + r * row.width * cell_bytes;
        for (size_t x = 0; x < row.width; x++)
            memcpy((char *)out + x * cell_bytes, c->bias, cell_bytes);
        if (c->is_wide)
            window_dot_wide(&row, in, c->packed, out);
        else
            job->cpu->window_dot_int16(&row, in, c->packed, out);
    }
}

/* Where a tile's results go. */
typedef struct tile_place {
    size_t position, rows, channel, columns, channels;
} tile_place;

static void compute_tile(const conv_job *job, const integer_tile *tile, const tile_place *at)
{
    int32_t sums[TILE_ROWS][TILE_COLUMNS];
    job->cpu->integer_tile(tile, at->rows, sums);
    const int32_t *restrict bias = (const int32_t *)job->conv->bias + at->channel;
    int32_t *restrict out = (int32_t *)job->conv->out + at->position * at->channels + at->channel;
    for (size_t r = 0; r < at->rows; r++)
        for (size_t c = 0; c < at->columns; c++)
            out[r * at->channels + c] = wrapping_add(sums[r][c], bias[c]);
}

static void compute_wide_tile(const conv_job *job, const integer_tile *tile, const tile_place *at)
{
    for (size_t r = 0; r < at->rows; r++) {
        uint64_t sums[TILE_COLUMNS] = {0};
        memcpy(sums, (const int64_t *)job->conv->bias + at->channel, at->columns * sizeof *sums);
        const int16_t *weights = tile->weights;
        for (size_t run = 0; run < tile->runs; run++) {
            const int16_t *x = tile->rows[r] + tile->run_offsets[run];
            for (size_t p = 0; p < tile->pairs; p++, x += 2, weights += 2 * TILE_COLUMNS)
                for (int c = 0; c < TILE_COLUMNS; c++)
                    sums[c] +=
                        (uint64_t)(x[0] * weights[2 * c]) + (uint64_t)(x[1] * weights[2 * c + 1]);
        }
        memcpy((int64_t *)job->conv->out + (at->position + r) * at->channels + at->channel, sums,
               at->columns * sizeof *sums);
    }
}

static void run_block(void *context, size_t index, size_t worker)
{
    (void)worker;
    const conv_job *job = context;
    const integer_conv *c = job->conv;
    const filter_layout *f = &c->filters;
    size_t first_panel = index % job->panel_blocks * BLOCK_PANELS, panels = panels_per_group(f);
    size_t group = index / job->panel_blocks % f->groups;
    size_t first = index / job->panel_blocks / f->groups * BLOCK_POSITIONS;
    size_t count = min_size(BLOCK_POSITIONS, job->positions - first);

    const int16_t *corners[BLOCK_POSITIONS];
    for (size_t p = 0; p < round_up(count, TILE_ROWS); p++)
        corners[p] = c->image + group * f->inputs +
                     sliding_offset(c->sliding, first + min_size(p, count - 1));
    integer_tile tile = {.run_offsets = job->run_offsets, run_count(f), pairs_per_run(f)};
    for (size_t panel = first_panel; panel < min_size(first_panel + BLOCK_PANELS, panels);
         panel++) {
        tile.weights = c->packed + (group * panels + panel) * panel_size(f);
        size_t output = panel * TILE_COLUMNS;
        for (size_t p = 0; p < count; p += TILE_ROWS) {
            memcpy(tile.rows, corners + p, sizeof tile.rows);
            tile_place at = {first + p, min_size(TILE_ROWS, count - p), group * f->outputs + output,
                             min_size(TILE_COLUMNS, f->outputs - output), f->groups * f->outputs};
            (c->is_wide ? compute_wide_tile : compute_tile)(job, &tile, &at);
        }
    }
}

nnprobe_status conv_integer(const integer_conv *c, thread_pool *pool, nnprobe_error *err)
{
    const sliding *s = c->sliding;
    const filter_layout *f = &c->filters;
    conv_job job = {.conv = c, .cpu = loops_for_cpu(), .positions = s->images * s->positions};
    if (is_depthwise(f)) {
        parallel_ranges(pool, sliding_row_count(s), s->axes[WIDTH].output * s->channels * s->taps,
                        depthwise_rows, &job);
        return NNPROBE_OK;
    }
    TRY_ALLOC(job.run_offsets = calloc(run_count(f), sizeof *job.run_offsets), err);
    for (size_t run = 0; run < run_count(f); run++)
        job.run_offsets[run] = s->tap_offsets[run * f->adjacent_taps];
    job.panel_blocks = round_up(panels_per_group(f), BLOCK_PANELS) / BLOCK_PANELS;
    size_t position_blocks = round_up(job.positions, BLOCK_POSITIONS) / BLOCK_POSITIONS;
    thread_pool_run(pool, position_blocks * f->groups * job.panel_blocks, run_block, &job);
    free(job.run_offsets);
    return NNPROBE_OK;
}
