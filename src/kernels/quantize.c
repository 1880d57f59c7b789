#include "kernels/quantize.h"

#include <string.h>

#include "base/numbers.h"
#include "kernels/convert.h"
#include "kernels/parallel.h"

/* Steps through a tensor in blocks, with two arrays of 32-bit parameters spread out to one value
 * per element, so that the loops need not know the layout. */
typedef struct block_walk {
    const conversion *conversion;
    const loops *cpu;
    const void *parameters[2];
    size_t first, count;
    union {
        float floats[BLOCK];
        int32_t integers[BLOCK];
    } spread[2];
} block_walk;

static void spread(const quantization_layout *layout, const char *values, size_t first,
                   size_t count, int32_t *out)
{
    for (size_t done = 0, run; done < count; done += run) {
        size_t inner = (first + done) % layout->inner, rest = (first + done) / layout->inner;
        size_t channel = rest % layout->channels;
        size_t index = quantization_index(layout, rest / layout->channels, channel, inner);
        bool varies = (layout->inner == 1) == (layout->blocks == 0);
        run = layout->inner > 1 ? layout->inner - inner : layout->channels - channel;
        if (layout->inner == 1 && layout->blocks > 0)
            run = min_size(run, layout->block_size - channel % layout->block_size);
        run = min_size(run, count - done);
        int32_t value;
        memcpy(&value, values + index * sizeof value, sizeof value);
        if (varies)
            memcpy(out + done, values + index * sizeof value, run * sizeof value);
        else
            for (size_t i = 0; i < run; i++)
                out[done + i] = value;
    }
}

/* False at the end. */
static bool next_block(block_walk *w)
{
    const conversion *c = w->conversion;
    const quantization_layout *layout = &c->layout;
    size_t total = layout->outer * layout->channels * layout->inner;
    w->first += w->count;
    if (layout->channels == 0 || layout->inner == 0 || w->first >= total)
        return false;
    /* Blocks of whole periods all have the same parameters. */
    size_t period = layout->blocks ? total : layout->channels > 1 ? total / layout->outer : 1;
    bool repeats = period <= BLOCK;
    w->count = min_size(repeats ? BLOCK / period * period : BLOCK, total - w->first);
    for (int i = 0; i < 2 && w->parameters[i] && (!repeats || w->first == 0); i++)
        spread(layout, w->parameters[i], w->first, w->count, w->spread[i].integers);
    return true;
}

static void load_block(const block_walk *w, dtype type, void *staged)
{
    const conversion *c = w->conversion;
    convert(w->cpu, c->from, (const char *)c->in + w->first * dtype_size(c->from), type, staged,
            w->count);
}

static void store_block(const block_walk *w, dtype type, const void *staged)
{
    const conversion *c = w->conversion;
    convert(w->cpu, type, staged, c->to, (char *)c->out + w->first * dtype_size(c->to), w->count);
}

/* Takes the elements in runs that share their parameters, each in one pass. */
typedef struct run_job {
    const conversion *conversion;
    const float *scales, *zeros;
    bool quantizes;
    rounding rounding;
} run_job;

static void convert_runs(const void *context, size_t first, size_t end)
{
    const run_job *job = context;
    const conversion *c = job->conversion;
    const loops *cpu = loops_for_cpu();
    size_t channels = c->layout.channels, length = channels > 1 ? c->layout.inner : end;
    size_t channel = first / length % channels, in_size = dtype_size(c->from);
    for (size_t stop = (first / length + 1) * length; first < end; first = stop, stop += length) {
        size_t count = min_size(stop, end) - first;
        const void *in = (const char *)c->in + first * in_size;
        float scale = job->scales[channel], zero = job->zeros[channel];
        if (job->quantizes)
            cpu->quantize_to_bytes(in,
                                   &(byte_grid){scale, (int32_t)zero, c->to == DTYPE_INT8,
                                                job->rounding == ROUND_TIES_AWAY},
                                   (uint8_t *)c->out + first, count);
        else
            cpu->dequantize_run(c->from, in, scale, zero, (float *)c->out + first, count);
        channel = channel + 1 < channels ? channel + 1 : 0;
    }
}

/* False if the runs are too short to be worth it. */
static bool convert_in_runs(const run_job *job)
{
    enum { SHORTEST = 32 };
    const quantization_layout *layout = &job->conversion->layout;
    if (layout->blocks > 0 || (layout->channels > 1 && layout->inner < SHORTEST))
        return false;
    parallel_ranges(job->conversion->pool, layout->outer * layout->channels * layout->inner, 1,
                    convert_runs, job);
    return true;
}

static bool has_byte_grids(const conversion *c, const float *zeros)
{
    if (c->from != DTYPE_FLOAT32 || !dtype_in(c->to, DTYPES_BYTE) || c->layout.blocks > 0)
        return false;
    for (size_t i = 0; i < c->layout.channels; i++)
        if (!(zeros[i] >= (float)dtype_min(c->to) && zeros[i] <= (float)dtype_max(c->to)) ||
            zeros[i] != (float)(int32_t)zeros[i])
            return false;
    return true;
}

void quantize_elements(const conversion *c, const float *scales, const float *zeros, rounding how)
{
    if (has_byte_grids(c, zeros) && convert_in_runs(&(run_job){c, scales, zeros, true, how}))
        return;
    block_walk w = {c, loops_for_cpu(), {scales, zeros}};
    float x[BLOCK];
    while (next_block(&w)) {
        load_block(&w, DTYPE_FLOAT32, x);
        w.cpu->quantize(x, w.spread[0].floats, w.spread[1].floats, how == ROUND_TIES_AWAY, w.count);
        store_block(&w, DTYPE_FLOAT32, x);
    }
}

void dequantize_elements(const conversion *c, const float *scales, const float *zeros)
{
    if (c->to == DTYPE_FLOAT32 && dtype_in(c->from, DTYPES_BYTE | DTYPE_BIT(DTYPE_INT32)) &&
        convert_in_runs(&(run_job){c, scales, zeros}))
        return;
    block_walk w = {c, loops_for_cpu(), {scales, zeros}};
    float x[BLOCK];
    while (next_block(&w)) {
        load_block(&w, DTYPE_FLOAT32, x);
        w.cpu->dequantize(x, w.spread[0].floats, w.spread[1].floats, w.count);
        store_block(&w, DTYPE_FLOAT32, x);
    }
}

static inline void split_into(int fields, const uint8_t *restrict in, uint8_t *restrict out,
                              size_t count)
{
    int bits = 8 / fields;
    for (size_t i = 0; i < count; i++)
        for (int field = 0; field < fields; field++)
            out[i * (size_t)fields + (size_t)field] = (in[i] >> field * bits) & ((1 << bits) - 1);
}

void split_bytes(const uint8_t *in, int bits, uint8_t *out, size_t count)
{
    if (bits == 2)
        split_into(4, in, out, count);
    else if (bits == 4)
        split_into(2, in, out, count);
    else
        split_into(1, in, out, count);
}

static void requantize_with_double_rounding(const conversion *c, const requantization *r)
{
    block_walk w = {c, loops_for_cpu(), {r->mantissas, r->exponents}};
    rescale_row row = {w.spread[0].integers,
                       w.spread[1].integers,
                       r->input_zero_point,
                       r->output_zero_point,
                       r->low,
                       r->high};
    int32_t x[BLOCK];
    while (next_block(&w)) {
        if (c->from != DTYPE_INT32)
            load_block(&w, DTYPE_INT32, x);
        w.cpu->rescale(c->from == DTYPE_INT32 ? (const int32_t *)c->in + w.first : x, &row, x,
                       w.count);
        store_block(&w, DTYPE_INT32, x);
    }
}

static void requantize_one_by_one(const conversion *c, const requantization *r)
{
    block_walk w = {c, loops_for_cpu()};
    int64_t x[BLOCK];
    size_t inner = 0, channel = 0;
    while (next_block(&w)) {
        load_block(&w, DTYPE_INT64, x);
        for (size_t i = 0; i < w.count; i++) {
            fixed_multiplier m = {r->mantissas[channel], r->exponents[channel]};
            int64_t centered = (int64_t)((uint64_t)x[i] - (uint64_t)r->input_zero_point);
            int64_t scaled = rescale_integer(centered, r->rescaling, r->factors[channel], m);
            x[i] = clamp_int(scaled + r->output_zero_point, r->low, r->high);
            if (++inner == c->layout.inner) {
                inner = 0;
                channel = channel + 1 < c->layout.channels ? channel + 1 : 0;
            }
        }
        store_block(&w, DTYPE_INT64, x);
    }
}

void requantize_elements(const conversion *c, const requantization *r)
{
    if (r->rescaling == RESCALE_DOUBLE_ROUNDING)
        requantize_with_double_rounding(c, r);
    else
        requantize_one_by_one(c, r);
}
