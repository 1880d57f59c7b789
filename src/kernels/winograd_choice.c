#include "kernels/winograd_choice.h"

#include <math.h>

#include "kernels/layer_loops.h"

bool winograd_suits(const sliding *s, size_t outputs)
{
    bool suits = s->channels >= 2 * TILE_COLUMNS && outputs >= TILE_COLUMNS &&
                 s->taps == FILTER_TAPS && s->axes[DEPTH].input == 1 && s->axes[DEPTH].padded == 1;
    for (int i = HEIGHT; i <= WIDTH; i++) {
        const sliding_axis *axis = &s->axes[i];
        suits &= axis->size == FILTER_SIDE && axis->stride == 1 && axis->dilation == 1 &&
                 axis->output >= 6;
    }
    return suits;
}

/* Four times the result must fit in int32. The sums on the way may wrap. */
bool winograd_is_exact(size_t inputs, int64_t largest_product)
{
    return inputs % 2 == 0 && inputs <= (size_t)(INT32_MAX / 4 / FILTER_TAPS / largest_product);
}

bool winograd_is_accurate(const float *panel, size_t inputs, bool has_inputs_first)
{
    /* Below this share of its kernel's largest, a weight is no longer small by chance. */
    const float left_out = 0x1p-32F;
    /* By how much a filter's rounding may grow where one tap meets the window's largest values. */
    const float most_growth = 32;
    size_t tap_stride = (has_inputs_first ? 1 : inputs) * TILE_COLUMNS;
    size_t input_stride = (has_inputs_first ? FILTER_TAPS : 1) * (size_t)TILE_COLUMNS;
    float by_tap[FILTER_TAPS][TILE_COLUMNS] = {{0}}, by_largest[TILE_COLUMNS] = {0};
    int misses = 0;
    for (size_t input = 0; input < inputs; input++, panel += input_stride) {
        float largest[TILE_COLUMNS] = {0}, least[TILE_COLUMNS];
        for (size_t i = 0; i < TILE_COLUMNS; i++)
            least[i] = INFINITY;
        for (size_t tap = 0; tap < FILTER_TAPS; tap++) {
            for (size_t i = 0; i < TILE_COLUMNS; i++) {
                float size = fabsf(panel[tap * tap_stride + i]);
                by_tap[tap][i] += size;
                largest[i] = size > largest[i] ? size : largest[i];
                least[i] = size < least[i] ? size : least[i];
            }
        }
        for (size_t i = 0; i < TILE_COLUMNS; i++) {
            by_largest[i] += largest[i];
            misses |= least[i] / left_out < largest[i];
        }
    }
    for (size_t tap = 0; tap < FILTER_TAPS; tap++)
        for (size_t i = 0; i < TILE_COLUMNS; i++)
            misses |= by_tap[tap][i] * most_growth < by_largest[i];
    return !misses;
}
