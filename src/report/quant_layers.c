#include "base/numbers.h"
#include "report/quant_report.h"
#include "report/value_report.h"

typedef struct scale_span {
    double least_scale, most_scale;
    int64_t least_zero, most_zero;
} scale_span;

static scale_span span_of(const quantization *q)
{
    scale_span span = {INFINITY, -INFINITY, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < q->count; i++)
        span =
            (scale_span){fmin(span.least_scale, q->scales[i]), fmax(span.most_scale, q->scales[i]),
                         min_int(span.least_zero, q->zero_points[i]),
                         max_int(span.most_zero, q->zero_points[i])};
    return span;
}

static const char *granularity_of(const quantization *q)
{
    return !q ? NULL : q->count == 1 ? "tensor" : q->block_size > 0 ? "block" : "channel";
}

static void add_parameters(report *r, report_item *item, const quantization *q)
{
    scale_span span = span_of(q);
    report_bool(r, item, "symmetric",
                span.least_zero == 0 && span.most_zero == 0 &&
                    (dtype_is_float(q->storage) || dtype_min(q->storage) < 0));
    report_int(r, item, "scale_count", (int64_t)q->count);
    report_real(r, item, "scale_min", span.least_scale);
    report_real(r, item, "scale_max", span.most_scale);
    if (q->count > 1)
        report_int(r, item, "axis", q->axis);
    if (q->block_size > 0)
        report_int(r, item, "block_size", q->block_size);
    /* Blocks have about as many scales as other tensors have elements. */
    if (q->block_size == 0) {
        report_item *scales = report_list(r, item, "scale");
        report_item *zero_points = report_list(r, item, "zero_point");
        for (size_t i = 0; i < q->count; i++) {
            report_real(r, scales, NULL, q->scales[i]);
            report_int(r, zero_points, NULL, q->zero_points[i]);
        }
    }
    if (dtype_is_integer(q->storage)) {
        double low, high;
        quantization_range(q, &low, &high);
        report_real(r, item, "min", low);
        report_real(r, item, "max", high);
    }
}

static report_item *add_operand(report *r, report_item *parent, const char *key, const model *m,
                                const scaled_operand *operand)
{
    if (operand->id == NO_VALUE) {
        report_null(r, parent, key);
        return NULL;
    }
    report_item *item = report_object(r, parent, key);
    report_string(r, item, "name", model_value(m, operand->stored)->name);
    report_string(r, item, "dtype",
                  operand->type == DTYPE_UNKNOWN ? NULL : dtype_name(operand->type));
    report_int(r, item, "bits", dtype_bits(operand->type));
    report_string(r, item, "granularity", granularity_of(operand->quantization));
    if (operand->quantization)
        add_parameters(r, item, operand->quantization);
    return item;
}

static void add_parameter_cells(report *r, report_item *row, const quantization *q)
{
    scale_span span = span_of(q);
    if (q->count == 1)
        report_string(r, row, "per", "tensor");
    else if (q->block_size > 0)
        report_format(r, row, "per", "block of %lld", (long long)q->block_size);
    else
        report_format(r, row, "per", "axis %d", q->axis);
    if (span.least_scale < span.most_scale)
        report_format(r, row, "scale", "%.2g..%.2g", span.least_scale, span.most_scale);
    else
        report_format(r, row, "scale", "%.5g", q->scales[0]);
    if (span.least_zero < span.most_zero)
        report_format(r, row, "zero", "%lld..%lld", (long long)span.least_zero,
                      (long long)span.most_zero);
    else
        report_format(r, row, "zero", "%lld", (long long)span.least_zero);
    double low, high;
    if (dtype_is_integer(q->storage)) {
        quantization_range(q, &low, &high);
        if (dtype_bits(q->storage) >= 32 && fabs(low + high) < 1e-3 * high)
            report_format(r, row, "range", "±%.3g", high);
        else
            report_format(r, row, "range", "%.3g..%.3g", low, high);
    }
}

static void add_level_use(report *r, report_item *item, report_item *row, const level_use *use)
{
    report_int(r, item, "levels", (int64_t)use->levels);
    report_int(r, item, "levels_used", (int64_t)use->used);
    report_real(r, item, "share_at_limits", use->share_at_limits);
    report_format(r, row, "levels", "%llu", (unsigned long long)use->used);
    report_string(r, row, "limits", percent_text(use->share_at_limits).text);
}

static const char *scheme_of(const quantized_node *n)
{
    const scaled_layer *layer = &n->operands;
    if (!layer->input.quantization && dtype_is_float(layer->input.type))
        return "weight-only";
    if (n->is_layer && !layer->weights.quantization && dtype_is_float(layer->weights.type))
        return "activation-only";
    /* Integers with scales on one side only, or on neither: the other nodes apply them. */
    return layer->input.quantization ? "static" : "integer";
}

static void add_layer(report *r, report_item *list, report_item *rows, const model *m,
                      const quantized_node *n)
{
    const scaled_layer *layer = &n->operands;
    const struct {
        const char *role;
        const scaled_operand *operand;
    } parts[] = {{"input", &layer->input},
                 {"weight", &layer->weights},
                 {"bias", &layer->bias},
                 {"output", &layer->output}};
    report_item *item = report_node(r, list, n->node);
    report_string(r, item, "scheme", scheme_of(n));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const scaled_operand *operand = parts[i].operand;
        report_item *described = add_operand(r, item, parts[i].role, m, operand);
        if (operand->id == NO_VALUE)
            continue;
        report_item *row = report_object(r, rows, NULL);
        if (i == 0)
            report_format(r, row, "node", "#%zu %s", n->node->index, n->node->op);
        report_string(r, row, "role", parts[i].role);
        report_string(r, row, "tensor", model_value(m, operand->stored)->name);
        report_string(r, row, "dtype", dtype_name(operand->type));
        if (operand->quantization)
            add_parameter_cells(r, row, operand->quantization);
        if (operand == &layer->weights && n->weight_use.levels > 0)
            add_level_use(r, described, row, &n->weight_use);
    }
}

static void report_layers(report *r, const model *m, const quant_overview *o)
{
    static const report_column COLUMNS[] = {
        {"node", "node", CELL_NAME},        {"role", "", CELL_TEXT},
        {"tensor", "tensor", CELL_NAME, 3}, {"dtype", "type", CELL_TEXT},
        {"per", "per", CELL_TEXT, 2},       {"scale", "scale", CELL_TEXT},
        {"zero", "zero", CELL_TEXT},        {"range", "real range", CELL_TEXT},
        {"levels", "levels", CELL_TEXT},    {"limits", "limit", CELL_TEXT, 1}};
    report_item *list = report_list(r, report_root(r), "layers"), *rows = report_side_list(r);
    for (size_t i = 0; i < o->nodes.count; i++)
        add_layer(r, list, rows, m, &o->nodes.items[i]);
    report_section(r, "Quantized nodes", rows, COLUMNS, COUNT_OF(COLUMNS));
}

static bool have_one_scheme(const quantized_node *a, const quantized_node *b)
{
    return scheme_of(a) == scheme_of(b) && a->operands.input.type == b->operands.input.type &&
           a->operands.weights.type == b->operands.weights.type &&
           granularity_of(a->operands.weights.quantization) ==
               granularity_of(b->operands.weights.quantization);
}

static void report_scheme_count(report *r, const quantized_node *n, size_t count)
{
    const char *granularity = granularity_of(n->operands.weights.quantization);
    report_line(r, STYLE_PLAIN, "%s layer%s: %s, %s data, %s weights%s%s.",
                count_text((int64_t)count).text, plural(count), scheme_of(n),
                dtype_name(n->operands.input.type), dtype_name(n->operands.weights.type),
                granularity ? " per " : "", granularity ? granularity : "");
}

static void report_summary(report *r, const quant_overview *o)
{
    enum { MOST_KINDS = 16 };
    const quantized_node *firsts[MOST_KINDS];
    size_t counts[MOST_KINDS] = {0}, kinds = 0;
    for (const quantized_node *n = o->nodes.items; n < o->nodes.items + o->nodes.count; n++) {
        size_t kind = 0;
        while (kind < kinds && !have_one_scheme(firsts[kind], n))
            kind++;
        if (!n->is_layer || kind == MOST_KINDS)
            continue;
        if (kind == kinds)
            firsts[kinds++] = n;
        counts[kind]++;
    }
    for (size_t kind = 0; kind < kinds; kind++)
        report_scheme_count(r, firsts[kind], counts[kind]);
    report_int(r, report_root(r), "float_layers", (int64_t)o->float_layers);
    if (o->float_layers > 0)
        report_line(r, STYLE_PLAIN, "%s layer%s: float.", count_text((int64_t)o->float_layers).text,
                    plural(o->float_layers));
    if (o->nodes.count == 0)
        report_line(r, STYLE_PLAIN, "No computing node is quantized.");
    if (o->unplanned.count > 0)
        report_line(r, STYLE_WARNING,
                    "nnprobe cannot tell what %zu node%s, starting with %s; see nnprobe check.",
                    o->unplanned.count, o->unplanned.count == 1 ? " does" : "s do",
                    node_label(o->unplanned.items[0]).text);
}

static void report_islands(report *r, const quant_overview *o)
{
    static const report_column COLUMNS[] = {{"count", "nodes", CELL_COUNT},
                                            {"nodes", "", CELL_PROSE}};
    report_item *list = report_list(r, report_root(r), "float_islands"),
                *rows = report_side_list(r);
    for (size_t i = 0; i < o->float_islands.count; i++) {
        const node_list *island = &o->float_islands.items[i];
        report_item *nodes = report_list(r, report_object(r, list, NULL), "nodes");
        text labels = {0};
        for (size_t j = 0; j < island->count; j++) {
            report_node(r, nodes, island->items[j]);
            text_separate(&labels, ", ");
            text_add(&labels, "#%zu %s", island->items[j]->index, island->items[j]->op);
        }
        report_item *row = report_object(r, rows, NULL);
        report_int(r, row, "count", (int64_t)island->count);
        report_text(r, row, "nodes", &labels);
        text_free(&labels);
    }
    report_section(r, "Float islands", rows, COLUMNS, COUNT_OF(COLUMNS));
}

static void add_side(report *r, report_item *item, report_item *row, const char *key,
                     const model *m, const scaled_operand *operand)
{
    add_operand(r, item, key, m, operand);
    text words = {0};
    text_add(&words, "%s%s", dtype_name(operand->type), operand->quantization ? ", " : "");
    write_quantization(operand->quantization, &words);
    report_text(r, row, key, &words);
    text_free(&words);
}

static void report_requantizations(report *r, const model *m, const quant_overview *o)
{
    static const report_column COLUMNS[] = {
        {"node", "node", CELL_NAME}, {"from", "from", CELL_TEXT}, {"to", "to", CELL_TEXT}};
    report_item *list = report_list(r, report_root(r), "requantizations");
    report_item *rows = report_side_list(r);
    for (size_t i = 0; i < o->requantizations.count; i++) {
        const requantization *change = &o->requantizations.items[i];
        report_item *item = report_node(r, list, change->node), *row = report_object(r, rows, NULL);
        report_format(r, row, "node", "#%zu %s", change->node->index, change->node->op);
        add_side(r, item, row, "from", m, &change->from);
        add_side(r, item, row, "to", m, &change->to);
    }
    report_section(r, "Requantizations", rows, COLUMNS, COUNT_OF(COLUMNS));
}

static void report_observers(report *r, const quant_overview *o)
{
    static const report_column COLUMNS[] = {{"name", "observer", CELL_NAME},
                                            {"channels", "channels", CELL_COUNT},
                                            {"min", "min", CELL_NUMBER},
                                            {"max", "max", CELL_NUMBER}};
    report_item *list = report_list(r, report_root(r), "observers");
    size_t idle = 0;
    for (const observer *each = o->observers.items; each < o->observers.items + o->observers.count;
         each++) {
        report_item *item = report_object(r, list, NULL);
        report_string(r, item, "name", each->name);
        report_int(r, item, "channels", (int64_t)each->channels);
        if (each->min <= each->max) {
            report_real(r, item, "min", each->min);
            report_real(r, item, "max", each->max);
        } else {
            report_null(r, item, "min");
            report_null(r, item, "max");
            idle++;
        }
    }
    report_section(r, "Observed ranges", list, COLUMNS, COUNT_OF(COLUMNS));
    if (idle > 0)
        report_line(r, STYLE_WARNING, "%zu of these observers saw no data.", idle);
}

void report_quant_overview(report *r, const scale_map *map, const quant_overview *overview)
{
    const model *m = map->survey->model;
    report_summary(r, overview);
    report_layers(r, m, overview);
    report_islands(r, overview);
    report_requantizations(r, m, overview);
    report_observers(r, overview);
}
