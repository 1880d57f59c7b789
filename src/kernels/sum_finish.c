#include "kernels/sum_finish.h"

#include <string.h>

#include "kernels/copy.h"

bool rescale_panels_set(rescale_panel *panels, size_t channel, rescaling how, fixed_multiplier m)
{
    int right = m.mantissa == 0 ? 1 : -m.exponent;
    if ((how != RESCALE_DOUBLE_ROUNDING && how != RESCALE_SINGLE_ROUNDING) || m.mantissa < 0 ||
        right < 1 || right > 31)
        return false;
    rescale_panel *panel = &panels[channel / TILE_COLUMNS];
    size_t column = channel % TILE_COLUMNS, entry = rescale_entry(column);
    panel->mantissas[entry] = m.mantissa;
    /* Two roundings by adding and shifting are one, with both halves added first. */
    panel->roundings[entry] =
        (INT64_C(1) << (30 + right)) + (how == RESCALE_DOUBLE_ROUNDING ? 1 << 30 : 0);
    panel->shifts[column] = right - 1;
    return true;
}

void finish_sums(const layer_loops *cpu, const sum_finish *f, size_t channel, const sum_rows *block)
{
    byte_rescaling bytes = f->bytes;
    if (!bytes.panels) {
        cpu->sums_to_floats(block, f->scales + channel, f->offsets + channel);
        return;
    }
    bytes.panels += channel / TILE_COLUMNS;
    cpu->sums_to_bytes(block, &bytes);
}

static void deliver_transposed(const layer_loops *cpu, const layer_result *to, panel_sums from)
{
    size_t image = from.position / to->positions;
    size_t first =
        (image * to->channels + from.channel) * to->positions + from.position % to->positions;
    if (to->finish)
        finish_sums(cpu, to->finish, from.channel,
                    &(sum_rows){(const int32_t *)from.sums, TILE_COLUMNS, from.positions,
                                from.columns, from.sums, TILE_COLUMNS});
    copy_strided(&(shape){2, {(dim)from.columns, (dim)from.positions}}, to->sum_size, from.sums,
                 (int64_t[]){1, TILE_COLUMNS}, (char *)to->data + first * to->sum_size,
                 (int64_t[]){(int64_t)to->positions, 1});
}

void deliver_panel(const layer_loops *cpu, const layer_result *to, const panel_sums *from)
{
    if (to->channels_first) {
        deliver_transposed(cpu, to, *from);
        return;
    }
    size_t size = finished_size(to->finish, to->sum_size), length = from->columns * size;
    char *out = (char *)to->data + (from->position * to->channels + from->channel) * size;
    if (to->finish) {
        finish_sums(cpu, to->finish, from->channel,
                    &(sum_rows){(const int32_t *)from->sums, TILE_COLUMNS, from->positions,
                                from->columns, out, to->channels});
        return;
    }
    for (size_t i = 0; i < from->positions; i++)
        memcpy(out + i * to->channels * size, from->sums + i * TILE_COLUMNS * size, length);
}
