#include "kernels/conv_integer.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/cpu.h"
#include "kernels/depthwise.h"
#include "kernels/panel_product.h"
#include "kernels/winograd.h"

static size_t run_count(const filter_layout *f)
{
    return f->taps / f->adjacent_taps;
}

/* An odd run is filled up with a weight of 0. */
static size_t pairs_per_run(const filter_layout *f)
{
    return (f->adjacent_taps * f->inputs + 1) / 2;
}

static size_t panel_size(const filter_layout *f)
{
    size_t length =
        f->uses_winograd ? PATCH_CELLS * f->inputs : run_count(f) * pairs_per_run(f) * 2;
    return length * TILE_COLUMNS;
}

size_t packed_filter_size(const filter_layout *f)
{
    if (filters_are_depthwise(f))
        return round_up(f->groups, TILE_COLUMNS) * round_up(f->taps, 2);
    return f->groups * panels_for(f->outputs) * panel_size(f);
}

void pack_filter(const filter_layout *f, size_t channel, const int16_t *filter, int16_t *packed)
{
    if (filters_are_depthwise(f)) {
        for (size_t t = 0; t < f->taps; t++)
            packed[depthwise_weight_index(round_up(f->taps, 2), t, channel)] = filter[t];
        return;
    }
    size_t group = channel / f->outputs, output = channel % f->outputs;
    size_t panel = group * panels_for(f->outputs) + output / TILE_COLUMNS;
    size_t at = panel * panel_size(f) + output % TILE_COLUMNS * 2;
    if (f->uses_winograd) {
        winograd_pack_filter(filter, f->inputs, packed + at);
        return;
    }
    size_t length = f->adjacent_taps * f->inputs, runs = run_count(f);
    for (size_t run = 0; run < runs; run++, filter += length) {
        for (size_t i = 0; i < length; i += 2, at += 2 * TILE_COLUMNS) {
            packed[at] = filter[i];
            packed[at + 1] = (int16_t)(i + 1 < length ? filter[i + 1] : 0);
        }
    }
}

static void depthwise_wide(const depthwise_block *b)
{
    for (size_t p = 0; p < DEPTHWISE_POSITIONS; p++) {
        uint64_t *out = memcpy(b->out[p], b->bias, b->channels * sizeof *out);
        for (size_t t = 0; t < b->taps; t++) {
            const int16_t *in = b->cells[t * DEPTHWISE_POSITIONS + p], *weights = b->weights;
            for (size_t c = 0; c < b->channels; c++)
                out[c] += (uint64_t)(in[c] * weights[depthwise_weight_index(b->taps, t, c)]);
        }
    }
}

static void wide_strip(const strip *t)
{
    for (size_t r = 0; r < t->row_count; r++) {
        uint64_t sums[TILE_COLUMNS];
        memcpy(sums, t->start + r * t->start_stride, sizeof sums);
        const int16_t *weights = (const int16_t *)t->panel;
        for (size_t k = 0; k < t->depth; k++, weights += 2 * TILE_COLUMNS) {
            const int16_t *x = (const int16_t *)(t->rows[r] + t->offsets[k]);
            for (int c = 0; c < TILE_COLUMNS; c++)
                sums[c] +=
                    (uint64_t)(x[0] * weights[2 * c]) + (uint64_t)(x[1] * weights[2 * c + 1]);
        }
        memcpy(t->out + r * t->out_stride, sums, sizeof sums);
    }
}

bool conv_integer_can_transpose(const filter_layout *f)
{
    return !filters_are_depthwise(f) && !f->uses_winograd;
}

static nnprobe_status multiply_directly(const integer_conv *c, thread_pool *pool,
                                        nnprobe_error *err)
{
    const sliding *s = c->sliding;
    const filter_layout *f = &c->filters;
    size_t runs = run_count(f), pairs = pairs_per_run(f);
    size_t *offsets = calloc(runs * pairs + 1, sizeof *offsets);
    TRY_ALLOC(offsets, err);
    for (size_t run = 0; run < runs; run++)
        for (size_t pair = 0; pair < pairs; pair++)
            offsets[run * pairs + pair] =
                s->tap_offsets[run * f->adjacent_taps] * sizeof(int16_t) + pair * CELL_BYTES;
    panel_product product = {.multiply =
                                 c->is_wide ? wide_strip : CPU_CHOOSE(layer_loops).integer_strip,
                             .sliding = s,
                             .batch = s->images,
                             .groups = f->groups,
                             .outputs = f->outputs,
                             .image = c->image,
                             .element_size = sizeof(int16_t),
                             .image_stride = s->cells * s->channels,
                             .group_stride = f->inputs,
                             .offsets = offsets,
                             .depth = runs * pairs,
                             .panels = c->packed,
                             .sum_size = c->is_wide ? sizeof(int64_t) : sizeof(int32_t),
                             .bias = c->bias,
                             .finish = c->finish,
                             .channels_first = c->gives_channels_first,
                             .out = c->out};
    nnprobe_status status = multiply_panels(&product, pool, err);
    free(offsets);
    return status;
}

nnprobe_status conv_integer(const integer_conv *c, thread_pool *pool, nnprobe_error *err)
{
    if (c->filters.uses_winograd)
        return winograd_convolve(c, pool, err);
    if (!filters_are_depthwise(&c->filters))
        return multiply_directly(c, pool, err);
    depthwise_conv depthwise = {.loop = c->is_wide ? depthwise_wide
                                                   : CPU_CHOOSE(layer_loops).depthwise_integers,
                                .is_integer = true,
                                .sliding = c->sliding,
                                .image = c->image,
                                .weights = c->packed,
                                .bias = c->bias,
                                .sum_size = c->is_wide ? sizeof(int64_t) : sizeof(int32_t),
                                .finish = c->finish,
                                .out = c->out};
    return conv_depthwise(&depthwise, pool, err);
}
