#include "debug/breakpoints.h"

#include "base/numbers.h"
#include "debug/commands.h"
#include "debug/lookup.h"
#include "debug/words.h"

static bool holds_for_any(const debugger *d, const condition *c, const id_list *ids, bool only_made)
{
    for (size_t i = 0; i < ids->count; i++) {
        value_id id = ids->items[i];
        if (id == NO_VALUE || d->history.values[id].times_made == 0 ||
            (only_made && !model_value(d->model, id)->producer))
            continue;
        if (condition_holds(c, &d->history.values[id].figures, debugger_iteration(d)))
            return true;
    }
    return false;
}

/* A NaN spreads to every later node, and only the first is news. Each layer clips on its own. */
static bool is_inherited(const debugger *d, const condition *c)
{
    bool computes = survey_node(&d->survey, d->node)->traits->role == ROLE_COMPUTE;
    return !(c->tests_clipping && computes) && holds_for_any(d, c, &d->node->inputs, true);
}

static bool is_hit(const debugger *d, const breakpoint *b)
{
    if (b->is_deleted || (b->nodes && !b->nodes[d->node->serial]))
        return false;
    if (b->condition.terms.count == 0)
        return true;
    return holds_for_any(d, &b->condition, &d->node->outputs, false) &&
           (b->nodes || !is_inherited(d, &b->condition));
}

breakpoint *breakpoints_test(debugger *d)
{
    breakpoint *first = NULL;
    for (size_t i = d->breakpoints.count; i-- > 0;) {
        if (is_hit(d, &d->breakpoints.items[i])) {
            first = &d->breakpoints.items[i];
            first->hits++;
        }
    }
    return first;
}

size_t breakpoints_describe(const breakpoint_list *list, report *r)
{
    static const report_column COLUMNS[] = {{"number", "#", CELL_COUNT},
                                            {"kind", "kind", CELL_TEXT},
                                            {"hits", "hits", CELL_COUNT},
                                            {"what", "what", CELL_PROSE}};
    report_item *rows = report_list(r, report_root(r), "breakpoints");
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const breakpoint *b = &list->items[i];
        if (b->is_deleted)
            continue;
        report_item *row = report_object(r, rows, NULL);
        report_int(r, row, "number", (int64_t)i + 1);
        report_string(r, row, "kind", b->nodes ? "break" : "watch");
        report_int(r, row, "hits", (int64_t)b->hits);
        report_string(r, row, "what", b->source);
        count++;
    }
    report_section(r, "Breakpoints", rows, COLUMNS, COUNT_OF(COLUMNS));
    return count;
}

/* `test` may be NULL. */
static nnprobe_status add_breakpoint(debugger *d, breakpoint *b, const char *test,
                                     nnprobe_error *err)
{
    if (test)
        TRY(condition_parse(test, &d->arena, &b->condition, err));
    if (b->condition.needs_reference && !d->supply.pairing)
        return error_argument(err, "sqnr and error need --against REFERENCE");
    b->title = arena_format(&d->arena, "%s %zu", b->nodes ? "Breakpoint" : "Watchpoint",
                            d->breakpoints.count + 1);
    TRY_ALLOC(b->source && b->title && LIST_PUSH(&d->arena, &d->breakpoints, *b), err);
    return NNPROBE_OK;
}

static void confirm_breakpoint(const debugger *d, const breakpoint *b, report *r)
{
    const node *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < d->model->graphs.count; i++) {
        const graph *g = d->model->graphs.items[i];
        for (const node *n = g->nodes; n < g->nodes + g->node_count; n++)
            if (b->nodes[n->serial] && count++ == 0)
                first = n;
    }
    if (count == 1)
        report_line(r, STYLE_PLAIN, "%s at %s", b->title, node_label(first).text);
    else
        report_line(r, STYLE_PLAIN, "%s at %zu nodes", b->title, count);
}

nnprobe_status command_break(debugger *d, const command_call *call, nnprobe_error *err)
{
    const string_list *words = &call->words;
    if (words->count > 1 && (words->count == 2 || strcmp(words->items[1], "if") != 0))
        return command_misused(call, err);
    bool *nodes = ARENA_NEW(&d->arena, bool, d->model->node_count);
    const char *test = words_join(words, 2, call->scratch);
    TRY_ALLOC(nodes && test, err);
    TRY(lookup_running_nodes(d, words->items[0], call->scratch, nodes, err));
    breakpoint b = {.source = words_join(words, 0, &d->arena), .nodes = nodes};
    TRY(add_breakpoint(d, &b, words->count > 1 ? test : NULL, err));
    confirm_breakpoint(d, &b, call->report);
    return NNPROBE_OK;
}

nnprobe_status command_watch(debugger *d, const command_call *call, nnprobe_error *err)
{
    breakpoint b = {.source =
                        call->words.count ? words_join(&call->words, 0, &d->arena) : "nan or inf"};
    TRY(add_breakpoint(d, &b, b.source, err));
    report_line(call->report, STYLE_PLAIN, "%s: %s", b.title, b.source);
    return NNPROBE_OK;
}

nnprobe_status command_delete(debugger *d, const command_call *call, nnprobe_error *err)
{
    breakpoint_list *list = &d->breakpoints;
    for (size_t i = 0; call->words.count == 0 && i < list->count; i++)
        list->items[i].is_deleted = true;
    for (size_t i = 0, number; i < call->words.count; i++) {
        if (!word_is_count(call->words.items[i], &number) || number < 1 || number > list->count ||
            list->items[number - 1].is_deleted)
            return error_argument(err, "there is no breakpoint %s; see \"info breakpoints\"",
                                  call->words.items[i]);
        list->items[number - 1].is_deleted = true;
    }
    return NNPROBE_OK;
}
