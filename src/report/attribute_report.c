#include "report/attribute_report.h"

#include "report/value_report.h"

static void report_element(report *r, report_item *parent, const char *key, const attribute *a,
                           size_t i)
{
    if (a->kind == ATTRIBUTE_INTS)
        report_int(r, parent, key, a->ints[i]);
    else if (a->kind == ATTRIBUTE_FLOATS)
        report_real(r, parent, key, a->floats[i]);
    else
        report_format(r, parent, key, "%s%s", a->is_reference ? "@" : "", a->strings[i]);
}

static void report_bytes(report *r, report_item *item, const attribute *a)
{
    text digits = {0};
    for (size_t i = 0; i < a->count; i++)
        text_add(&digits, "%02x", a->bytes[i]);
    report_text(r, item, "hex", &digits);
}

void report_attribute(report *r, report_item *parent, const char *key, const model *m,
                      const attribute *a)
{
    if (a->kind == ATTRIBUTE_NONE) {
        report_null(r, parent, key);
    } else if (a->kind == ATTRIBUTE_BYTES) {
        report_bytes(r, report_object(r, parent, key), a);
    } else if (a->kind == ATTRIBUTE_GRAPH) {
        report_int(r, report_object(r, parent, key), "graph", (int64_t)a->graph->index);
    } else if (a->kind == ATTRIBUTE_TENSOR) {
        report_item *item = report_object(r, parent, key);
        report_string(r, item, "dtype", dtype_name(a->tensor->dtype));
        report_shape(r, item, "shape", m, &a->tensor->shape);
    } else if (a->is_list) {
        report_item *list = report_list(r, parent, key);
        for (size_t i = 0; i < a->count; i++)
            report_element(r, list, NULL, a, i);
    } else {
        report_element(r, parent, key, a, 0);
    }
}

static void write_elements(const attribute *a, text *out)
{
    text_repeat(out, "[", a->is_list);
    for (size_t i = 0; i < a->count; i++) {
        text_repeat(out, ",", i > 0);
        if (a->kind == ATTRIBUTE_INTS)
            text_add(out, "%lld", (long long)a->ints[i]);
        else if (a->kind == ATTRIBUTE_FLOATS)
            text_add(out, "%s", float_text(a->floats[i]).text);
        else
            text_add(out, "%s%s", a->is_reference ? "@" : "",
                     a->strings[i][0] ? a->strings[i] : "\"\"");
    }
    text_repeat(out, "]", a->is_list);
}

void write_attribute(const model *m, const attribute *a, text *out)
{
    switch (a->kind) {
    case ATTRIBUTE_NONE: text_add(out, "none"); break;
    case ATTRIBUTE_BYTES: text_add(out, "<%zu byte%s>", a->count, plural(a->count)); break;
    case ATTRIBUTE_GRAPH: text_add(out, "<graph %zu>", a->graph->index); break;
    case ATTRIBUTE_TENSOR:
        text_add(out, "<");
        write_type(m, a->tensor->dtype, &a->tensor->shape, out);
        text_add(out, ">");
        break;
    default: write_elements(a, out); break;
    }
}

void report_properties(report *r, report_item *parent, const char *key, const property_list *list)
{
    report_item *item = report_object(r, parent, key);
    for (size_t i = 0; i < list->count; i++) {
        report_string(r, item, list->items[i].key, list->items[i].value);
        report_field(r, list->items[i].key, "%s", list->items[i].value);
    }
}
