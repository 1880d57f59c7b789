#include "analysis/run/output_summary.h"

#include <math.h>

static void rank(preview *p, ranked_value entry)
{
    size_t place = p->top_count;
    p->top_count += place < TOP_LENGTH;
    for (; place > 0 && entry.value > p->top[place - 1].value; place--)
        if (place < TOP_LENGTH)
            p->top[place] = p->top[place - 1];
    if (place < TOP_LENGTH)
        p->top[place] = entry;
}

static void add_to_preview(void *context, const double *numbers, size_t count)
{
    preview *p = context;
    for (size_t i = 0; i < count; i++, p->seen++) {
        if (p->seen < PREVIEW_LENGTH)
            p->first[p->seen] = numbers[i];
        if (!isnan(numbers[i]))
            rank(p, (ranked_value){p->seen, numbers[i]});
    }
}

nnprobe_status output_summary_add(output_summary *summary, size_t sample, const tensor *t,
                                  nnprobe_error *err)
{
    preview seen = {0};
    if (sample < WINNER_COUNT) {
        TRY(tensor_visit(t, add_to_preview, &seen, err));
        summary->winners[sample] = seen.top[0].index;
    }
    if (sample == 0) {
        summary->dtype = t->dtype;
        summary->shape = t->shape;
        summary->preview = seen;
    }
    return statistics_add(&summary->statistics, t, err);
}
