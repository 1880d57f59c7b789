#include "report/compare_report.h"

#include <math.h>
#include <stdio.h>

#include "base/numbers.h"

static const char *const VERDICTS[] = {
    [VERDICT_MATCH] = "match", [VERDICT_NOISE] = "noise", [VERDICT_FAULT] = "fault"};

static const char *name_of(const model *m, value_id id)
{
    return model_value(m, id)->name;
}

/* A figure that does not apply is null. */
static void add_optional(report *r, report_item *parent, const char *key, double number)
{
    if (isnan(number))
        report_null(r, parent, key);
    else
        report_real(r, parent, key, number);
}

static void add_agreement(report *r, report_item *parent, const char *prefix, const agreement *a)
{
    const char *const names[] = {"sqnr_db", "cosine", "max_error", "peir"};
    const double figures[] = {a->sqnr_db, a->cosine, a->max_error, a->peir};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char key[32];
        snprintf(key, sizeof key, "%s%s", prefix, names[i]);
        report_real(r, parent, key, figures[i]);
    }
}

static void add_node(report *r, report_item *parent, const node *n)
{
    if (n)
        report_int(r, parent, "node", (int64_t)n->index);
    else
        report_null(r, parent, "node");
    report_string(r, parent, "node_name", n && n->name[0] ? n->name : NULL);
    report_string(r, parent, "op", n ? n->op : NULL);
}

static void add_finding(report *r, report_item *parent, const char *key, const comparison *c,
                        const finding *f)
{
    report_item *item = report_object(r, parent, key);
    add_node(r, item, f->node);
    report_item *tensors = report_list(r, item, "tensors");
    for (size_t i = 0; i < f->tensors.count; i++)
        report_string(r, tensors, NULL, name_of(c->candidate, f->tensors.items[i]));
    report_string(r, item, "cause", f->cause);
    report_string(r, item, "message", f->message);
}

static void add_findings(report *r, report_item *parent, const char *key, const comparison *c,
                         const finding_list *findings)
{
    report_item *list = report_list(r, parent, key);
    for (size_t i = 0; i < findings->count; i++)
        add_finding(r, list, NULL, c, &findings->items[i]);
}

static void add_pair(report *r, report_item *list, const comparison *c, const compared_pair *p)
{
    report_item *item = report_object(r, list, NULL);
    report_string(r, item, "reference", name_of(c->reference, p->reference));
    report_string(r, item, "candidate", name_of(c->candidate, p->candidate));
    add_node(r, item, p->node);
    report_item *axes = p->transpose.rank ? report_list(r, item, "transpose") : NULL;
    if (p->transpose.rank == 0)
        report_null(r, item, "transpose");
    for (int i = 0; i < p->transpose.rank; i++)
        report_int(r, axes, NULL, p->transpose.axes[i]);
    report_string(r, item, "verdict", VERDICTS[p->verdict]);
    add_agreement(r, item, "local_", &p->local);
    add_agreement(r, item, "cumulative_", &p->cumulative);
    report_real(r, item, "clipped_share", p->clipped_share);
    report_item *split = report_object(r, item, "error_rms");
    report_real(r, split, "input_rounding", p->split.input_rounding);
    report_real(r, split, "weight_rounding", p->split.weight_rounding);
    report_real(r, split, "output_rounding", p->split.output_rounding);
    report_real(r, split, "clipping", p->split.clipping);
    report_real(r, split, "residual", p->split.residual);
}

static report_item *add_data(report *r, report_item *list, const comparison *c)
{
    report_item *item = report_object(r, list, NULL);
    report_string(r, item, "file", c->candidate->path);
    report_int(r, item, "samples", (int64_t)c->sample_count);
    report_bool(r, item, "random_inputs", c->samples_are_random);
    report_string(r, item, "verdict", VERDICTS[c->verdict]);
    if (c->faults.count > 0)
        add_finding(r, item, "culprit", c, &c->faults.items[0]);
    else
        report_null(r, item, "culprit");
    add_findings(r, item, "faults", c, &c->faults);
    add_findings(r, item, "warnings", c, &c->warnings);

    report_item *outputs = report_list(r, item, "outputs");
    for (size_t i = 0; i < c->outputs.count; i++) {
        const compared_output *output = &c->outputs.items[i];
        report_item *row = report_object(r, outputs, NULL);
        report_string(r, row, "reference", name_of(c->reference, output->reference));
        report_string(r, row, "candidate", name_of(c->candidate, output->candidate));
        add_agreement(r, row, "", &output->agreement);
        add_optional(r, row, "top1_agreement", output->top1_agreement);
    }
    report_item *pairs = report_list(r, item, "pairs");
    for (size_t i = 0; i < c->pairs.count; i++)
        add_pair(r, pairs, c, &c->pairs.items[i]);
    report_item *unpaired = report_list(r, item, "unpaired");
    for (size_t i = 0; i < c->unpaired.count; i++)
        add_node(r, report_object(r, unpaired, NULL), c->unpaired.items[i]);
    return item;
}

static void write_output(const compared_output *output, text *out)
{
    double sqnr = output->agreement.sqnr_db;
    if (isinf(sqnr))
        text_add(out, sqnr > 0 ? "identical" : "no likeness");
    else
        text_add(out, "%.1f dB SQNR", sqnr);
    /* Rounded down, so that 100% means all. */
    if (!isnan(output->top1_agreement))
        text_add(out, ", top-1 agrees on %.4g%%", floor(1000 * output->top1_agreement + 1e-9) / 10);
}

static void show_summary(report *r, const comparison *c)
{
    text line = {0};
    text_add(&line, "%zu %ssample%s, %zu tensor%s paired.", c->sample_count,
             c->samples_are_random ? "random " : "", plural(c->sample_count), c->pairs.count,
             plural(c->pairs.count));
    if (c->outputs.count == 1) {
        text_add(&line, " Output: ");
        write_output(&c->outputs.items[0], &line);
    }
    report_line(r, STYLE_PLAIN, "%s", text_string(&line));
    for (size_t i = 0; c->outputs.count > 1 && i < c->outputs.count; i++) {
        text_clear(&line);
        write_output(&c->outputs.items[i], &line);
        report_line(r, STYLE_PLAIN, "Output \"%s\": %s",
                    name_of(c->reference, c->outputs.items[i].reference), text_string(&line));
    }
    text_free(&line);
}

/* Converters join the names of all that they fuse. The first says enough. */
static size_t first_name_length(const char *name)
{
    return strcspn(name, ";");
}

static void show_pairs(report *r, const comparison *c)
{
    static const report_column COLUMNS[] = {
        {"node", "node", CELL_TEXT, 0},       {"reference", "reference", CELL_NAME, 0},
        {"local", "local", CELL_DECIBELS, 0}, {"cumulative", "cumulative", CELL_DECIBELS, 0},
        {"cosine", "cosine", CELL_TEXT, 3},   {"max_error", "max error", CELL_NUMBER, 4},
        {"peir", "PEIR", CELL_PERCENT, 5},    {"clipped", "clipped", CELL_PERCENT, 2},
        {"local", "", CELL_BAR, 1},           {"mark", "", CELL_MARK, 0},
    };
    report_item *rows = report_side_list(r);
    for (size_t i = 0; i < c->pairs.count; i++) {
        const compared_pair *p = &c->pairs.items[i];
        report_item *row = report_object(r, rows, NULL);
        if (p->node)
            report_format(r, row, "node", "#%zu %s", p->node->index, p->node->op);
        else
            report_string(r, row, "node", "input");
        const char *name = name_of(c->reference, p->reference);
        report_format(r, row, "reference", "%.*s", (int)first_name_length(name), name);
        report_real(r, row, "local", p->local.sqnr_db);
        report_real(r, row, "cumulative", p->cumulative.sqnr_db);
        report_format(r, row, "cosine", "%.5f", p->local.cosine);
        report_real(r, row, "max_error", p->local.max_error);
        report_real(r, row, "peir", p->local.peir);
        report_real(r, row, "clipped", p->clipped_share);
        const char *mark = p->has_warning ? "warning" : NULL;
        report_string(r, row, "mark", p->verdict == VERDICT_FAULT ? "fault" : mark);
    }
    report_blank_line(r);
    report_table(r, rows, COLUMNS, COUNT_OF(COLUMNS));
    report_blank_line(r);
}

static void write_place(const comparison *c, const finding *f, text *out)
{

    enum { LONGEST_NAME = 60 };
    const char *name =
        f->node && f->node->name[0] ? f->node->name : name_of(c->candidate, f->tensor);
    size_t length = min_size(first_name_length(name), LONGEST_NAME);
    if (f->node)
        text_add(out, "#%zu %s", f->node->index, f->node->op);
    else
        text_add(out, "the input");
    if (length > 0)
        text_add(out, " (%.*s%s)", (int)length, name, name[length] ? "..." : "");
}

static void show_findings(report *r, const comparison *c, const finding_list *findings,
                          const char *kind, report_style style)
{
    enum { MOST_SHOWN = 5 };
    text place = {0};
    for (size_t i = 0; i < min_size(findings->count, MOST_SHOWN); i++) {
        const finding *f = &findings->items[i];
        text_clear(&place);
        write_place(c, f, &place);
        report_line(r, style, "%s at %s: %s. %s", kind, text_string(&place), f->cause, f->message);
        report_blank_line(r);
    }
    if (findings->count > MOST_SHOWN)
        report_line(r, STYLE_FAINT, "%zu more like these are marked above; --json describes all.",
                    findings->count - MOST_SHOWN);
    report_blank_line(r);
    text_free(&place);
}

static void show_unpaired(report *r, const comparison *c)
{
    enum { MOST_SHOWN = 6 };
    text list = {0};
    for (size_t i = 0; i < min_size(c->unpaired.count, MOST_SHOWN); i++)
        text_add(&list, "%s#%zu %s", i ? ", " : "", c->unpaired.items[i]->index,
                 c->unpaired.items[i]->op);
    if (c->unpaired.count > MOST_SHOWN)
        text_add(&list, " and %zu more (see --json)", c->unpaired.count - MOST_SHOWN);
    if (c->unpaired.count > 0)
        report_line(r, STYLE_FAINT, "No partner, so checked only with the nodes that follow: %s.",
                    text_string(&list));
    report_blank_line(r);
    text_free(&list);
}

static void show_verdict(report *r, const comparison *c)
{
    show_findings(r, c, &c->warnings, "Warning", STYLE_WARNING);
    show_findings(r, c, &c->faults, "Fault", STYLE_BAD);
    if (c->verdict == VERDICT_MATCH)
        report_line(r, STYLE_GOOD, "Match: the models agree up to float rounding.");
    if (c->verdict == VERDICT_NOISE)
        report_line(r, STYLE_GOOD, "Noise: no node is at fault. %s",
                    c->warnings.count ? "See the warnings for what costs the most precision."
                                      : "The precision of the numbers explains the differences.");
    if (c->verdict == VERDICT_NOISE && c->samples_are_random)
        report_line(r, STYLE_PLAIN,
                    "Random inputs cannot show whether ranges are well calibrated. Give real "
                    "samples with -i.");
}

void report_comparisons(report *r, const comparison *comparisons, size_t count)
{
    report_string(r, report_root(r), "reference", comparisons[0].reference->path);
    report_item *list = report_list(r, report_root(r), "candidates");
    for (size_t i = 0; i < count; i++) {
        const comparison *c = &comparisons[i];
        report_item *item = add_data(r, list, c);
        report_blank_line(r);
        if (count > 1)
            report_line(r, STYLE_HEADING, "%s", c->candidate->path);
        report_notes(r, item, c->notes.items, c->notes.count);
        report_blank_line(r);
        show_summary(r, c);
        show_pairs(r, c);
        show_unpaired(r, c);
        show_verdict(r, c);
        if (c->verdict == VERDICT_FAULT)
            report_mark_problem(r);
    }
}
