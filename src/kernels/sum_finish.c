#include "kernels/sum_finish.h"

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
