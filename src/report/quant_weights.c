/* How weights are stored, and how they could be. */
#include "base/numbers.h"
#include "report/quant_report.h"

void report_storage(report *r, const model *m, const id_list *chosen)
{
    static const report_column COLUMNS[] = {{"name", "tensor", CELL_NAME},
                                            {"shape", "shape", CELL_SHAPE},
                                            {"storage", "stored as", CELL_TEXT},
                                            {"bits_per_weight", "bits", CELL_NUMBER},
                                            {"bytes", "size", CELL_BYTES}};
    report_item *list = report_list(r, report_root(r), "tensors");
    double total_bits = 0, total_count = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        const value *v = model_value(m, chosen->items[i]);
        if (!v->constant || v->constant->stored.size == 0)
            continue;
        const char *layout = property_find(&v->metadata, "layout");
        double bits = 8 * (double)v->constant->stored.size, count = (double)shape_count(&v->shape);
        report_item *item = report_object(r, list, NULL);
        report_string(r, item, "name", v->name);
        report_shape(r, item, "shape", m, &v->shape);
        report_string(r, item, "storage", layout ? layout : dtype_name(v->dtype));
        report_real(r, item, "bits_per_weight", bits / count);
        report_int(r, item, "bytes", (int64_t)v->constant->stored.size);
        total_bits += bits;
        total_count += count;
    }
    if (total_count > 0)
        report_line(r, STYLE_PLAIN,
                    "%s weights at %.3g bits each, with any scales in their blocks.",
                    count_text((int64_t)total_count).text, total_bits / total_count);
    else
        report_line(r, STYLE_PLAIN, "The file holds no weights that can be read.");
    report_section(r, "Tensors", list, COLUMNS, COUNT_OF(COLUMNS));
}

static double decibels(double energy, double noise)
{
    return noise == 0 ? INFINITY : 10 * log10(energy / noise);
}

static report_item *add_outcome(report *r, report_item *list, const weight_scheme *scheme,
                                double energy, scheme_outcome outcome)
{
    report_item *item = report_object(r, list, NULL);
    report_string(r, item, "scheme", scheme->name);
    report_real(r, item, "sqnr_db", decibels(energy, outcome.noise));
    report_int(r, item, "bytes", (int64_t)outcome.size);
    return item;
}

static void report_each_tensor(report *r, const survey *s, const weight_trials *trials)
{
    /* Columns borrow their words, and the report outlives the trials. */
    static const char *const KEYS[MOST_SCHEMES] = {"0", "1", "2", "3", "4",  "5",
                                                   "6", "7", "8", "9", "10", "11"};
    report_column columns[2 + MOST_SCHEMES] = {{"name", "weights", CELL_NAME},
                                               {"bytes", "now", CELL_BYTES, 1}};
    report_item *list = report_list(r, report_root(r), "weights"), *rows = report_side_list(r);
    for (size_t k = 0; k < trials->scheme_count; k++)
        columns[2 + k] =
            (report_column){KEYS[k], report_keep(r, trials->schemes[k].name), CELL_TEXT};
    for (size_t i = 0; i < trials->weights.count; i++) {
        const tried_weights *w = &trials->weights.items[i];
        report_item *item = report_object(r, list, NULL), *row = report_object(r, rows, NULL);
        shape size = survey_value(s, w->id).shape;
        report_string(r, item, "name", model_value(s->model, w->id)->name);
        report_shape(r, item, "shape", s->model, &size);
        report_int(r, item, "bytes", (int64_t)w->size);
        report_string(r, row, "name", model_value(s->model, w->id)->name);
        report_int(r, row, "bytes", (int64_t)w->size);
        report_item *outcomes = report_list(r, item, "trials");
        for (size_t k = 0; k < trials->scheme_count; k++) {
            add_outcome(r, outcomes, &trials->schemes[k], w->energy, w->outcomes[k]);
            double sqnr = decibels(w->energy, w->outcomes[k].noise);
            if (sqnr == INFINITY)
                report_string(r, row, KEYS[k], "  exact");
            else
                report_format(r, row, KEYS[k], "%4.1f dB", sqnr);
        }
    }
    report_section(r, "SQNR of each tensor", rows, columns, 2 + trials->scheme_count);
}

static void add_total(report *r, report_item *list, const survey *s, const weight_trials *trials,
                      size_t k)
{
    scheme_outcome total = {0};
    double energy = 0, size = 0, worst = INFINITY;
    value_id worst_id = trials->weights.items[0].id;
    for (size_t i = 0; i < trials->weights.count; i++) {
        const tried_weights *w = &trials->weights.items[i];
        energy += w->energy;
        size += (double)w->size;
        total.noise += w->outcomes[k].noise;
        total.size += w->outcomes[k].size;
        if (decibels(w->energy, w->outcomes[k].noise) < worst) {
            worst = decibels(w->energy, w->outcomes[k].noise);
            worst_id = w->id;
        }
    }
    report_item *item = add_outcome(r, list, &trials->schemes[k], energy, total);
    report_real(r, item, "size_ratio", (double)total.size / size);
    report_real(r, item, "worst_sqnr_db", worst);
    report_string(r, item, "worst_tensor", model_value(s->model, worst_id)->name);
}

void report_trials(report *r, const survey *s, const weight_trials *trials)
{
    static const report_column COLUMNS[] = {
        {"scheme", "scheme", CELL_TEXT},           {"bytes", "size", CELL_BYTES},
        {"size_ratio", "of now", CELL_PERCENT},    {"sqnr_db", "SQNR", CELL_DECIBELS},
        {"worst_sqnr_db", "worst", CELL_DECIBELS}, {"worst_tensor", "in", CELL_NAME}};
    report_item *list = report_list(r, report_root(r), "trials");
    for (size_t k = 0; k < trials->scheme_count; k++)
        add_total(r, list, s, trials, k);
    report_each_tensor(r, s, trials);
    report_section(r, "All these weights", list, COLUMNS, COUNT_OF(COLUMNS));
}
