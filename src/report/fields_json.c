#include <math.h>

#include "graph/builder.h"
#include "report/field_values.h"
#include "report/fields.h"

static void start_line(const field_writer *w, size_t depth)
{
    fprintf(w->out, "\n%*s", (int)(2 * depth), "");
}

/* An array stays on one line. */
static void start_item(field_writer *w, const char *key)
{
    open_group *parent = &w->groups[w->depth];
    if (parent->written++ > 0)
        fputs(parent->kind == GROUP_ARRAY ? ", " : ",", w->out);
    if (parent->kind != GROUP_ARRAY)
        start_line(w, w->depth + 1);
    if (key) {
        field_write_quoted(w->out, bytes_of(key));
        fputs(": ", w->out);
    }
}

static void json_open(field_visitor *self, const char *key, field_group kind, size_t count)
{
    field_writer *w = (field_writer *)self;
    start_item(w, key);
    fputc(kind == GROUP_RECORD ? '{' : '[', w->out);
    w->groups[++w->depth] = (open_group){key, kind, count};
}

static void json_close(field_visitor *self)
{
    field_writer *w = (field_writer *)self;
    const open_group *group = &w->groups[w->depth];
    if (group->kind != GROUP_ARRAY && group->written > 0)
        start_line(w, w->depth);
    fputc(group->kind == GROUP_RECORD ? '}' : ']', w->out);
    w->depth--;
}

static void write_content(FILE *out, const field_value *stored)
{
    if (field_is_text(stored)) {
        field_write_quoted(out, stored->content);
        return;
    }
    fputs("{\"hex\": \"", out);
    field_write_hex(out, stored->content);
    fputs("\"}", out);
}

static void json_value(field_visitor *self, const char *key, const field_value *stored)
{
    field_writer *w = (field_writer *)self;
    const char *name = field_enum_name(stored);
    start_item(w, key);
    if (name) {
        field_write_quoted(w->out, bytes_of(name));
    } else if (stored->type == SCHEMA_STRING || stored->type == SCHEMA_BYTES) {
        write_content(w->out, stored);
    } else {
        const char *quote = isfinite(schema_real(stored->type, stored->bits)) ? "" : "\"";
        fputs(quote, w->out);
        field_write_number(w->out, stored);
        fputs(quote, w->out);
    }
}

void fields_begin_json(field_writer *w, FILE *out)
{
    *w = (field_writer){{json_open, json_close, json_value, SIZE_MAX}, out};
    fputc('{', out);
    visit_number(&w->visitor, "schema", SCHEMA_INT32, 1);
}

void fields_end_json(field_writer *w, const nnprobe_error *error)
{
    while (w->depth > 0)
        json_close(&w->visitor);
    if (error) {
        json_open(&w->visitor, "error", GROUP_RECORD, 0);
        start_item(w, "message");
        field_write_quoted(w->out, bytes_of(error->message));
        json_close(&w->visitor);
    }
    fputs("\n}\n", w->out);
}
