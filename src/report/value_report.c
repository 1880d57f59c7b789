#include "report/value_report.h"

#include <math.h>

#include "base/numbers.h"

static void report_quantization(report *r, report_item *parent, const quantization *q)
{
    if (!q) {
        report_null(r, parent, "quantization");
        return;
    }
    report_item *item = report_object(r, parent, "quantization");
    report_item *scales = report_list(r, item, "scale");
    report_item *zero_points = report_list(r, item, "zero_point");
    for (size_t i = 0; i < q->count; i++) {
        report_real(r, scales, NULL, q->scales[i]);
        report_int(r, zero_points, NULL, q->zero_points[i]);
    }
    if (q->count > 1)
        report_int(r, item, "axis", q->axis);
    else
        report_null(r, item, "axis");
    if (q->block_size > 0)
        report_int(r, item, "block_size", q->block_size);
}

void report_value_in(report *r, report_item *item, const model *m, const char *name, dtype type,
                     const shape *s, const quantization *q)
{
    report_string(r, item, "name", name);
    report_string(r, item, "dtype", type == DTYPE_UNKNOWN ? NULL : dtype_name(type));
    report_shape(r, item, "shape", m, s);
    report_quantization(r, item, q);
}

report_item *report_value(report *r, report_item *list, const model *m, const char *name,
                          dtype type, const shape *s, const quantization *q)
{
    report_item *item = report_object(r, list, NULL);
    report_value_in(r, item, m, name, type, s, q);
    return item;
}

void report_node_in(report *r, report_item *item, const node *n)
{
    report_int(r, item, "index", (int64_t)n->index);
    report_string(r, item, "op", n->op);
    report_string(r, item, "name", n->name);
}

report_item *report_node(report *r, report_item *list, const node *n)
{
    report_item *item = report_object(r, list, NULL);
    report_node_in(r, item, n);
    return item;
}

const char *node_title(const model *m, const node *n)
{
    bool has_output = n->outputs.count > 0 && n->outputs.items[0] != NO_VALUE;
    return n->name[0] || !has_output ? n->name : model_value(m, n->outputs.items[0])->name;
}

void report_problem(report *r, report_item *item, const char *message)
{
    report_string(r, item, "problem", message);
    report_field(r, "problem", "%s", message);
}

void write_type(const model *m, dtype type, const shape *s, text *out)
{
    if (type == DTYPE_UNKNOWN && s->rank == RANK_UNKNOWN) {
        text_add(out, "unknown type and shape");
        return;
    }
    text_add(out, "%s ", type == DTYPE_UNKNOWN ? "?" : dtype_name(type));
    bool has_symbols = false;
    for (int i = 0; i < s->rank; i++)
        has_symbols |= !dim_is_known(s->dims[i]) && s->dims[i] != DIM_UNKNOWN;
    if (has_symbols)
        model_write_shape(m, s, out);
    else
        text_add(out, "%s", shape_format(s).text);
}

void write_quantization(const quantization *q, text *out)
{
    if (!q || q->count == 0)
        return;
    if (q->count == 1) {
        text_add(out, "scale %.6g, zero point %lld", (double)q->scales[0],
                 (long long)q->zero_points[0]);
        return;
    }
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < q->count; i++) {
        low = fmin(low, q->scales[i]);
        high = fmax(high, q->scales[i]);
    }
    text_add(out, "%zu scales on axis %d, %.3g to %.3g", q->count, q->axis, low, high);
    if (q->block_size > 0)
        text_add(out, ", blocks of %lld", (long long)q->block_size);
}

report_item *report_statistics(report *r, report_item *parent, const statistics *s)
{
    report_item *item = report_object(r, parent, "statistics");
    const struct {
        const char *key;
        double number;
    } figures[] = {
        {"min", s->min}, {"max", s->max}, {"mean", s->mean}, {"std", statistics_deviation(s)}};
    text words = {0};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (s->finite == 0) {
            report_null(r, item, figures[i].key);
            continue;
        }
        report_real(r, item, figures[i].key, figures[i].number);
        text_separate(&words, ", ");
        text_add(&words, "%s %s", figures[i].key, real_text(figures[i].number).text);
    }
    const struct {
        const char *key;
        uint64_t count;
    } counts[] = {{"zeros", s->zeros}, {"nan", s->nans}, {"inf", s->infinities}};
    uint64_t total = s->finite + s->nans + s->infinities;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        report_int(r, item, counts[i].key, (int64_t)counts[i].count);
        if (counts[i].count == 0)
            continue;
        text_separate(&words, ", ");
        text_add(&words, "%s %s", percent_text((double)counts[i].count / (double)total).text,
                 counts[i].key);
    }
    report_text_field(r, "statistics", &words);
    return item;
}
