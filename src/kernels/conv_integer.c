#include "kernels/conv_integer.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/depthwise.h"
#include "kernels/panel_product.h"
#include "kernels/winograd.h"

static size_t run_count(const filter_layout *f)
{
    return f->taps / f->adjacent_taps;
}

static size_t cell_length(const filter_layout *f)
{
    return f->uses_bytes ? CELL_BYTES : CELL_BYTES / sizeof(int16_t);
}

/* A run's last cell is filled up with weights of 0. */
static size_t cells_per_run(const filter_layout *f)
{
    return round_up(f->adjacent_taps * f->inputs, cell_length(f)) / cell_length(f);
}

/* These two count int16. */
static size_t panel_size(const filter_layout *f)
{
    return run_count(f) * cells_per_run(f) * 2 * TILE_COLUMNS;
}

static size_t size_of_panels(const filter_layout *f)
{
    return f->groups * panels_for(f->outputs) * panel_size(f);
}

/* Panels of bytes are followed by each filter's total, as a uint32. */
size_t packed_filter_size(const filter_layout *f)
{
    if (filters_are_depthwise(f))
        return round_up(f->groups, TILE_COLUMNS) * round_up(f->taps, 2);
    return size_of_panels(f) + (f->uses_bytes ? 2 * f->groups * f->outputs : 0);
}

/* Returns the sum of the weights. */
static uint32_t pack_bytes(const filter_layout *f, const int16_t *filter, int8_t *column)
{
    size_t length = f->adjacent_taps * f->inputs, runs = run_count(f);
    uint32_t total = 0;
    for (size_t i = 0; i < runs * length; i++)
        total += (uint32_t)filter[i];
    for (size_t run = 0; run < runs; run++, filter += length)
        for (size_t first = 0; first < length; first += CELL_BYTES, column += STEP_BYTES)
            for (size_t i = 0; i < CELL_BYTES; i++)
                column[i] = (int8_t)(first + i < length ? filter[first + i] : 0);
    return total;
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
    if (f->uses_bytes) {
        uint32_t total = pack_bytes(f, filter, (int8_t *)(packed + at));
        memcpy(packed + size_of_panels(f) + 2 * channel, &total, sizeof total);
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

/* Weights of bytes on an image of int16, for a zero point that no byte holds. */
static void mixed_strip(const strip *t)
{
    for (size_t r = 0; r < t->row_count; r++) {
        uint32_t sums[TILE_COLUMNS];
        memcpy(sums, t->start + r * t->start_stride, sizeof sums);
        const int8_t *weights = (const int8_t *)t->panel;
        for (size_t k = 0; k < t->depth; k++, weights += STEP_BYTES) {
            const int16_t *x = (const int16_t *)(t->rows[r] + t->offsets[k]);
            for (int c = 0; c < TILE_COLUMNS; c++)
                for (int i = 0; i < CELL_BYTES; i++)
                    sums[c] += (uint32_t)(x[i] * weights[CELL_BYTES * c + i]);
        }
        memcpy(t->out + r * t->out_stride, sums, sizeof sums);
    }
}

static void choose_strip(const integer_conv *c, panel_product *product)
{
    const layer_loops cpu = layer_loops_for_cpu();
    if (c->is_wide) {
        product->multiply = wide_strip;
    } else if (c->filters.uses_bytes && !c->has_byte_image) {
        product->multiply = mixed_strip;
    } else {
        product->multiply = c->has_byte_image ? cpu.byte_strip : cpu.integer_strip;
        product->takes_twins = cpu.takes_twins;
    }
}

/* The products of bytes leave the zero point in, which adds itself times the filter's total. */
static void correct_bias(const integer_conv *c, uint32_t *bias)
{
    const filter_layout *f = &c->filters;
    memcpy(bias, c->packed + size_of_panels(f), f->groups * f->outputs * sizeof *bias);
    for (size_t i = 0; i < f->groups * f->outputs; i++)
        bias[i] = ((const uint32_t *)c->bias)[i] - (uint32_t)c->zero * bias[i];
}

static layer_result result_of(const integer_conv *c)
{
    return (layer_result){c->out,
                          c->filters.groups * c->filters.outputs,
                          c->sliding->positions,
                          c->gives_channels_first,
                          c->is_wide ? sizeof(int64_t) : sizeof(int32_t),
                          c->finish};
}

static nnprobe_status multiply_directly(const integer_conv *c, thread_pool *pool,
                                        nnprobe_error *err)
{
    const sliding *s = c->sliding;
    const filter_layout *f = &c->filters;
    size_t runs = run_count(f), cells = cells_per_run(f);
    size_t element_size = c->has_byte_image ? 1 : sizeof(int16_t);
    size_t corrected = c->has_byte_image ? f->groups * f->outputs : 0;
    size_t *offsets = malloc((runs * cells + 1) * sizeof *offsets + corrected * sizeof(uint32_t));
    TRY_ALLOC(offsets, err);
    uint32_t *bias = (uint32_t *)(offsets + runs * cells);
    if (c->has_byte_image)
        correct_bias(c, bias);
    for (size_t run = 0; run < runs; run++)
        for (size_t cell = 0; cell < cells; cell++)
            offsets[run * cells + cell] =
                (s->tap_offsets[run * f->adjacent_taps] + cell * cell_length(f)) * element_size;
    panel_product product = {.sliding = s,
                             .batch = s->images,
                             .groups = f->groups,
                             .outputs = f->outputs,
                             .image = c->image,
                             .element_size = element_size,
                             .image_stride = s->cells * s->channels,
                             .group_stride = f->inputs,
                             .offsets = offsets,
                             .depth = runs * cells,
                             .panels = c->packed,
                             .bias = c->has_byte_image ? bias : c->bias,
                             .result = result_of(c)};
    choose_strip(c, &product);
    nnprobe_status status = multiply_panels(&product, pool, err);
    free(offsets);
    return status;
}

nnprobe_status conv_integer(const integer_conv *c, thread_pool *pool, nnprobe_error *err)
{
    if (c->uses_winograd)
        return winograd_convolve(&(winograd_layer){c->sliding, .image = c->image,
                                                   .panels = c->packed, .bias = c->bias,
                                                   .result = result_of(c)},
                                 pool, &(bool){false}, err);
    if (!filters_are_depthwise(&c->filters))
        return multiply_directly(c, pool, err);
    depthwise_conv depthwise = {.loop = c->is_wide ? depthwise_wide
                                                   : layer_loops_for_cpu().depthwise_integers,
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
