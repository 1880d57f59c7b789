#include "analysis/run/timeline.h"

#include "base/clock.h"
#include "base/output_file.h"

nnprobe_status timeline_start(timeline *t, const char *path, nnprobe_error *err)
{
    *t = (timeline){path, .origin = clock_nanoseconds()};
    TRY(scratch_file_open(path, &t->events, err));
    fputs("{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n"
          "{\"name\": \"process_name\", \"ph\": \"M\", \"pid\": 1, \"tid\": 1, "
          "\"args\": {\"name\": \"nnprobe\"}}",
          t->events);
    return NNPROBE_OK;
}

/* Names in model files are any bytes. */
static void put_string(FILE *out, const char *s)
{
    fputc('"', out);
    while (*s) {
        size_t length = (unsigned char)*s < ' ' ? 0 : utf8_character_length(s);
        if (*s == '"' || *s == '\\')
            fputc('\\', out);
        fwrite(length ? s : "?", 1, length ? length : 1, out);
        s += length ? length : 1;
    }
    fputc('"', out);
}

/* Leaves the event's arguments open. Microseconds are spelled by hand, whatever the locale. */
static void begin_event(timeline *t, const char *name, const char *category, int64_t start,
                        int64_t end)
{
    long long offset = start - t->origin, duration = end - start;
    fputs(",\n{\"name\": ", t->events);
    put_string(t->events, name);
    fprintf(t->events,
            ", \"cat\": \"%s\", \"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"ts\": %lld.%03lld, "
            "\"dur\": %lld.%03lld, \"args\": {",
            category, offset / 1000, offset % 1000, duration / 1000, duration % 1000);
}

void timeline_add_node(timeline *t, const model *m, const node *n, const node_usage *used)
{
    /* Finding a plan that is already there takes far less. */
    enum { LEAST_PREPARATION_SHOWN = 20000 };
    if (!t->events)
        return;
    if (used->prepared - used->start >= LEAST_PREPARATION_SHOWN) {
        begin_event(t, "prepare", "prepare", used->start, used->prepared);
        fputs("}}", t->events);
    }
    begin_event(t, n->op, "node", used->prepared, used->end);
    fprintf(t->events, "\"index\": %zu, \"name\": ", n->index);
    put_string(t->events, n->name);
    if (n->owner != m->main) {
        fputs(", \"graph\": ", t->events);
        put_string(t->events, n->owner->name);
    }
    if (dim_is_known(used->macs))
        fprintf(t->events, ", \"macs\": %lld", (long long)used->macs);
    fputs("}}", t->events);
}

void timeline_add_sample(timeline *t, size_t sample, int64_t start, int64_t end)
{
    if (!t->events)
        return;
    begin_event(t, "sample", "sample", start, end);
    fprintf(t->events, "\"index\": %zu}}", sample);
}

static bool copy_events(const void *context, FILE *file)
{
    FILE *events = ((const timeline *)context)->events;
    char buffer[1 << 14];
    if (ferror(events) || fseek(events, 0, SEEK_SET) != 0)
        return false;
    while (!feof(events) && !ferror(events)) {
        size_t size = fread(buffer, 1, sizeof buffer, events);
        if (fwrite(buffer, 1, size, file) != size)
            return false;
    }
    return !ferror(events) && fputs("\n]}\n", file) >= 0;
}

nnprobe_status timeline_finish(timeline *t, nnprobe_error *err)
{
    return t->events ? output_file_fill(t->path, copy_events, t, err) : NNPROBE_OK;
}

void timeline_close(timeline *t)
{
    if (t->events)
        fclose(t->events);
    t->events = NULL;
}
