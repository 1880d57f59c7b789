#include "report/ops_report.h"

/* One paragraph per domain. */
static void write_names(report *r, const dialect_catalog *c)
{
    const catalog_entry *entries = c->entries.items;
    text names = {0};
    for (size_t i = 0; i < c->entries.count; i++) {
        const char *domain = entries[i].domain;
        text_separate(&names, " ");
        text_add(&names, "%s", entries[i].op);
        if (i + 1 < c->entries.count && strcmp(domain, entries[i + 1].domain) == 0)
            continue;
        report_blank_line(r);
        if (domain[0])
            report_line(r, STYLE_FAINT, "In the domain %s:", domain);
        report_check(r, !names.failed);
        report_line(r, STYLE_PLAIN, "%s", text_string(&names));
        text_free(&names);
    }
}

void report_catalogs(report *r, const catalog_list *catalogs)
{
    report_item *list = report_list(r, report_root(r), "dialects");
    for (size_t d = 0; d < catalogs->count; d++) {
        const dialect_catalog *c = &catalogs->items[d];
        report_item *item = report_object(r, list, NULL);
        report_string(r, item, "name", c->name);
        report_string(r, item, "description", c->description);
        report_item *operators = report_list(r, item, "operators");
        for (size_t i = 0; i < c->entries.count; i++) {
            report_item *entry = report_object(r, operators, NULL);
            report_string(r, entry, "domain", c->entries.items[i].domain);
            report_string(r, entry, "op", c->entries.items[i].op);
        }
        report_blank_line(r);
        report_line(r, STYLE_HEADING, "%s: %zu operators", c->name, c->entries.count);
        report_line(r, STYLE_FAINT, "%s", c->description);
        write_names(r, c);
    }
}
