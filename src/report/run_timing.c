/* Where the time of a run went. Figures are means per sample. */
#include <math.h>

#include "base/numbers.h"
#include "report/run_parts.h"

typedef struct scale {
    double samples, total_nanoseconds;
} scale;

/* A multiply-accumulate is two operations, and a billion a second is one a nanosecond. */
static double giga_operations(const time_sum *sum)
{
    return 2 * sum->macs / (double)max_int(sum->nanoseconds, 1);
}

static int64_t mean_macs(const time_sum *sum, const scale *by)
{
    return (int64_t)fmin(round(sum->macs / by->samples), 0x1p62);
}

static void report_sum(report *r, report_item *item, const time_sum *sum, const scale *by)
{
    report_real(r, item, "calls", (double)sum->calls / by->samples);
    report_real(r, item, "time_ms", milliseconds(sum->nanoseconds) / by->samples);
    report_real(r, item, "share", (double)sum->nanoseconds / fmax(by->total_nanoseconds, 1));
    if (sum->lacks_macs)
        report_null(r, item, "macs");
    else
        report_int(r, item, "macs", mean_macs(sum, by));
    if (sum->lacks_macs || sum->macs == 0)
        report_null(r, item, "gflops");
    else
        report_real(r, item, "gflops", giga_operations(sum));
}

static const report_column OPERATOR_COLUMNS[] = {
    {"op", "operator", CELL_NAME},        {"count", "nodes", CELL_COUNT},
    {"time_ms", "ms", CELL_MILLISECONDS}, {"share", "share", CELL_PERCENT},
    {"macs", "MACs", CELL_COUNT},         {"gflops", "GFLOP/s", CELL_NUMBER},
};

static void report_by_operator(report *r, report_item *parent, const timing *t, const scale *by)
{
    report_item *list = report_list(r, parent, "operators");
    for (size_t i = 0; i < t->operators.count; i++) {
        const time_sum *sum = &t->operators.items[i];
        report_item *item = report_object(r, list, NULL);
        report_string(r, item, "op", sum->node->op);
        report_string(r, item, "domain", sum->node->domain);
        report_int(r, item, "count", (int64_t)sum->node_count);
        report_sum(r, item, sum, by);
    }
    report_section(r, "Time by operator", list, OPERATOR_COLUMNS, COUNT_OF(OPERATOR_COLUMNS));
}

static const report_column NODE_COLUMNS[] = {
    {"node", "node", CELL_NAME},          {"title", "name", CELL_NAME, 1},
    {"time_ms", "ms", CELL_MILLISECONDS}, {"share", "share", CELL_PERCENT},
    {"macs", "MACs", CELL_COUNT},         {"gflops", "GFLOP/s", CELL_NUMBER},
};

static void report_by_node(report *r, report_item *parent, const model *m, const timing *t,
                           const scale *by)
{
    report_item *list = report_list(r, parent, "nodes"), *rows = report_side_list(r);
    for (size_t i = 0; i < t->nodes.count; i++) {
        const time_sum *sum = &t->nodes.items[i];
        report_item *item = report_object(r, list, NULL), *row = report_object(r, rows, NULL);
        report_run_node(r, item, m, sum->node);
        report_sum(r, item, sum, by);
        report_node_cells(r, row, m, sum->node);
        report_sum(r, row, sum, by);
    }
    report_section(r, "Time by node, the slowest first", rows, NODE_COLUMNS,
                   COUNT_OF(NODE_COLUMNS));
}

static void report_memory(report *r, report_item *item, const timing *t)
{
    text words = {0};
    report_int(r, item, "peak_activation_bytes", (int64_t)t->peak_bytes);
    text_add(&words, "%s of activations", size_text((int64_t)t->peak_bytes).text);
    if (t->peak_node)
        text_add(&words, ", at #%zu %s", t->peak_node->index, t->peak_node->op);
    if (t->peak_process_bytes < 0) {
        report_null(r, item, "peak_process_bytes");
    } else {
        report_int(r, item, "peak_process_bytes", t->peak_process_bytes);
        text_add(&words, "; %s in the whole process", size_text(t->peak_process_bytes).text);
    }
    report_text_field(r, "peak memory", &words);
}

void report_timing(report *r, const model *m, const timing *t, size_t sample_count)
{
    scale by = {(double)sample_count, (double)t->total.nanoseconds};
    report_item *item = report_object(r, report_root(r), "profile");
    report_sum(r, item, &t->total, &by);
    report_real(r, item, "prepare_ms", milliseconds(t->preparing));
    report_blank_line(r);
    report_line(r, STYLE_HEADING, "Profile");
    report_field(r, "time", "%.3f ms per sample, in %s node%s",
                 milliseconds(t->total.nanoseconds) / by.samples,
                 count_text((int64_t)t->nodes.count).text, plural(t->nodes.count));
    if (t->total.macs > 0)
        report_field(
            r, "work", "%s%s MACs per sample, %s GFLOP/s", t->total.lacks_macs ? "at least " : "",
            count_text(mean_macs(&t->total, &by)).text, real_text(giga_operations(&t->total)).text);
    report_field(r, "preparing", "%.3f ms in all besides, to plan nodes and pack weights",
                 milliseconds(t->preparing));
    report_memory(r, item, t);
    report_by_operator(r, item, t, &by);
    report_by_node(r, item, m, t, &by);
}
