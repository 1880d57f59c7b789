#include "graph/selector.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

typedef enum selector_kind { BY_NAME, BY_GLOB, BY_NUMBER, BY_OP, BY_MODULE } selector_kind;

typedef struct selector {
    selector_kind kind;
    const char *pattern;
    size_t first, last;
} selector;

typedef struct selection {
    const model *model;
    const graph *graph;
    bool *is_picked; /* By the node's index, or by value_id. */
    size_t matches;
} selection;

static const char *after_prefix(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0 ? string + strlen(prefix) : NULL;
}

static const char *take_number(const char *digits, size_t *out)
{
    char *end = (char *)digits;
    if (isdigit((unsigned char)*digits))
        *out = strtoull(digits, &end, 10);
    return end;
}

static selector parse(const char *given)
{
    const char *rest;
    if ((rest = after_prefix(given, "op:")))
        return (selector){BY_OP, rest};
    if ((rest = after_prefix(given, "module:")))
        return (selector){BY_MODULE, rest};
    if ((rest = after_prefix(given, "#")) && *rest) {
        selector range = {BY_NUMBER, given, 0, SIZE_MAX};
        rest = take_number(rest, &range.first);
        if (after_prefix(rest, ".."))
            rest = take_number(rest + 2, &range.last);
        else
            range.last = range.first;
        if (!*rest)
            return range;
    }
    return (selector){BY_GLOB, given};
}

static bool name_matches(const selector *s, const char *name, size_t index)
{
    switch (s->kind) {
    case BY_NAME: return name[0] && strcmp(s->pattern, name) == 0;
    case BY_GLOB: return fnmatch(s->pattern, name, FNM_NOESCAPE) == 0;
    case BY_NUMBER: return index >= s->first && index <= s->last;
    default: return false;
    }
}

/* The operator from any of its dotted parts on, so that "conv2d" and "conv*" both pick
 * aten.conv2d.default. */
static bool op_matches(const char *pattern, const char *op)
{
    size_t length = strlen(pattern);
    for (const char *part = op; part; part = strchr(part, '.'), part += part != NULL)
        if ((strncasecmp(part, pattern, length) == 0 && (part[length] == '.' || !part[length])) ||
            fnmatch(pattern, part, FNM_NOESCAPE | FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* Exporters write a module's path into names with slashes or dots. */
static bool lies_in_module(const char *module, const char *path)
{
    for (path += *path == '/'; *module; module++, path++)
        if (*module != *path && !(*module == '.' && *path == '/'))
            return false;
    return !*path || *path == '.' || *path == '/';
}

static bool node_matches(const selector *s, const node *n)
{
    if (s->kind == BY_OP)
        return op_matches(s->pattern, n->op);
    if (s->kind != BY_MODULE)
        return name_matches(s, n->name, n->index);
    const char *module = property_find(&n->metadata, "module");
    const char *path = module ? module : n->name;
    return lies_in_module(s->pattern, path) || fnmatch(s->pattern, path, FNM_NOESCAPE) == 0;
}

static void pick(selection *chosen, size_t index)
{
    chosen->is_picked[index] = true;
    chosen->matches++;
}

static void pick_readers(selection *chosen, const selector *s)
{
    const graph *g = chosen->graph;
    for (const node *n = g->nodes; n < g->nodes + g->node_count; n++)
        for (size_t i = 0; i < n->inputs.count; i++)
            if (n->inputs.items[i] != NO_VALUE &&
                name_matches(s, model_value(chosen->model, n->inputs.items[i])->name, 0))
                pick(chosen, n->index);
}

static void pick_nodes(selection *chosen, const selector *s)
{
    const graph *g = chosen->graph;
    for (size_t i = 0; i < g->node_count; i++)
        if (node_matches(s, &g->nodes[i]))
            pick(chosen, i);
    if (chosen->matches > 0 || s->kind == BY_NUMBER)
        return;
    for (size_t id = 0; id < chosen->model->values.count; id++) {
        const value *v = chosen->model->values.items[id];
        if (v->producer && v->producer->owner == g && name_matches(s, v->name, v->index))
            pick(chosen, v->producer->index);
    }
    if (chosen->matches == 0)
        pick_readers(chosen, s);
}

static void pick_listed(selection *chosen, const id_list *ids)
{
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] != NO_VALUE)
            pick(chosen, (size_t)ids->items[i]);
}

static void pick_values(selection *chosen, const selector *s)
{
    const graph *g = chosen->graph;
    for (size_t id = 0; id < chosen->model->values.count; id++) {
        const value *v = chosen->model->values.items[id];
        if (v->owner == g && name_matches(s, v->name, v->index))
            pick(chosen, id);
    }
    if (chosen->matches > 0 || s->kind == BY_NUMBER)
        return;
    for (const node *n = g->nodes; n < g->nodes + g->node_count; n++) {
        if (node_matches(s, n)) {
            pick_listed(chosen, &n->inputs);
            pick_listed(chosen, &n->outputs);
        }
    }
}

static void pick_results(selection *chosen, const selector *s)
{
    const graph *g = chosen->graph;
    for (size_t id = 0; id < chosen->model->values.count && s->kind != BY_NUMBER; id++) {
        const value *v = chosen->model->values.items[id];
        if ((v->owner == g || v->producer || v->constant) && name_matches(s, v->name, 0))
            pick(chosen, id);
    }
    if (chosen->matches > 0)
        return;
    for (const node *n = g->nodes; n < g->nodes + g->node_count; n++)
        if (node_matches(s, n))
            pick_listed(chosen, &n->outputs);
}

typedef void picker(selection *chosen, const selector *s);

static nnprobe_status apply(selection *chosen, picker *pick_all, const char *noun,
                            const char *const *selectors, size_t count, nnprobe_error *err)
{
    if (count == 0)
        pick_all(chosen, &(selector){BY_NUMBER, "", 0, SIZE_MAX});
    for (size_t i = 0; i < count; i++) {
        /* An exact name comes first: names may hold "*", "[" or "op:" themselves. */
        selector parsed = parse(selectors[i]);
        chosen->matches = 0;
        pick_all(chosen, &(selector){BY_NAME, selectors[i]});
        if (chosen->matches == 0)
            pick_all(chosen, &parsed);
        if (chosen->matches == 0)
            return error_argument(err,
                                  "no %s matches \"%s\"; a selector is a name, a glob such "
                                  "as '*conv*', '#12', '#3..9', op:Conv or module:encoder",
                                  noun, selectors[i]);
    }
    return NNPROBE_OK;
}

nnprobe_status select_nodes(const model *m, const graph *g, const char *const *selectors,
                            size_t count, arena *a, node_list *out, nnprobe_error *err)
{
    selection chosen = {m, g, ARENA_NEW(a, bool, g->node_count)};
    TRY_ALLOC(chosen.is_picked, err);
    TRY(apply(&chosen, pick_nodes, "node", selectors, count, err));
    *out = (node_list){0};
    for (size_t i = 0; i < g->node_count; i++)
        TRY_ALLOC(!chosen.is_picked[i] || LIST_PUSH(a, out, &g->nodes[i]), err);
    return NNPROBE_OK;
}

static nnprobe_status list_values(selection *chosen, picker *pick_all, const char *const *selectors,
                                  size_t count, arena *a, id_list *out, nnprobe_error *err)
{
    size_t value_count = chosen->model->values.count;
    TRY_ALLOC(chosen->is_picked = ARENA_NEW(a, bool, value_count), err);
    TRY(apply(chosen, pick_all, "tensor", selectors, count, err));
    *out = (id_list){0};
    for (size_t id = 0; id < value_count; id++)
        TRY_ALLOC(!chosen->is_picked[id] || LIST_PUSH(a, out, (value_id)id), err);
    return NNPROBE_OK;
}

nnprobe_status select_values(const model *m, const graph *g, const char *const *selectors,
                             size_t count, arena *a, id_list *out, nnprobe_error *err)
{
    return list_values(&(selection){m, g}, pick_values, selectors, count, a, out, err);
}

nnprobe_status select_results(const model *m, const char *const *selectors, size_t count, arena *a,
                              id_list *out, nnprobe_error *err)
{
    return list_values(&(selection){m, m->main}, pick_results, selectors, count, a, out, err);
}

static const graph *find_graph(const model *m, const char *choice)
{
    for (size_t i = 0; i < m->signatures.count; i++)
        if (strcmp(m->signatures.items[i].name, choice) == 0)
            return m->signatures.items[i].graph;
    for (size_t i = 0; i < m->graphs.count; i++)
        if (strcmp(m->graphs.items[i]->name, choice) == 0)
            return m->graphs.items[i];
    size_t number = SIZE_MAX;
    bool is_number = !*take_number(choice + (choice[0] == '#'), &number);
    return is_number && number < m->graphs.count ? m->graphs.items[number] : NULL;
}

nnprobe_status select_graph(const model *m, const char *choice, const graph **out,
                            nnprobe_error *err)
{
    *out = choice ? find_graph(m, choice) : m->main;
    if (!*out)
        return error_argument(err,
                              "no graph or signature is called \"%s\"; info lists the model's "
                              "%zu graph%s",
                              choice, m->graphs.count, plural(m->graphs.count));
    return NNPROBE_OK;
}
