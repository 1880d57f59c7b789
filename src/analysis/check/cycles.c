/* Cycles, and nodes that are only out of order. */
#include "analysis/check/checker.h"

enum visit_state { UNSEEN, OPEN, CLOSED };

typedef struct visit {
    const node *node;
    size_t next_read;
    /* Cycles that reach below this depth share a node with one that is reported already. */
    size_t least_new_depth;
} visit;

typedef struct search {
    checker *checker;
    uint8_t *states; /* By node index, like `depths`. */
    size_t *depths;
    visit *stack; /* Each node reads from the next. */
    size_t depth;
    bool has_cycle;
} search;

/* The node in the reader's own graph that makes the tensor; or NULL. */
static const node *local_producer(const checker *c, const node *reader, value_id id)
{
    const value *v = id == NO_VALUE ? NULL : model_value(c->model, id);
    /* One that has a value from the start is defined twice, which another rule reports. */
    if (!v || !v->producer || v->is_state || v->constant || c->usage[id].is_input)
        return NULL;
    return v->producer->owner == reader->owner ? v->producer : NULL;
}

static void report_cycle(search *s, size_t start, value_id id)
{
    enum { MOST_NAMED = 16 };
    size_t length = s->depth - start;
    text path = {0};
    text_add(&path, "%s", node_label(s->stack[start].node).text);
    for (size_t i = 1; i <= length; i++) {
        if (i < MOST_NAMED || i == length)
            text_add(&path, " -> %s", node_label(s->stack[s->depth - i].node).text);
        else if (i == MOST_NAMED)
            text_add(&path, " -> %zu more", length - MOST_NAMED);
    }
    found(s->checker, CHECK_CYCLE, (site){s->stack[start].node, id}, "a cycle of %zu node%s: %s",
          length, plural(length), checker_string(s->checker, &path));
    for (size_t i = start; i < s->depth; i++)
        s->stack[i].least_new_depth = i + 1;
    s->has_cycle = true;
}

static void enter(search *s, const node *n)
{
    s->states[n->index] = OPEN;
    s->depths[n->index] = s->depth;
    s->stack[s->depth] = (visit){n, 0, s->depth ? s->stack[s->depth - 1].least_new_depth : 0};
    s->depth++;
}

static void search_from(search *s, const node *start)
{
    for (enter(s, start); s->depth > 0;) {
        visit *top = &s->stack[s->depth - 1];
        if (top->next_read == node_read_count(top->node)) {
            s->states[top->node->index] = CLOSED;
            s->depth--;
            continue;
        }
        value_id id = node_read(top->node, top->next_read++);
        const node *producer = local_producer(s->checker, top->node, id);
        if (!producer || s->states[producer->index] == CLOSED)
            continue;
        if (s->states[producer->index] == UNSEEN)
            enter(s, producer);
        else if (s->depths[producer->index] >= top->least_new_depth)
            report_cycle(s, s->depths[producer->index], id);
    }
}

static void check_position(checker *c, const node *n)
{
    for (size_t i = 0; i < node_read_count(n); i++) {
        const node *producer = local_producer(c, n, node_read(n, i));
        /* A node that the file only implies has no place in its order. */
        if (producer && producer->index > n->index &&
            !property_find(&producer->metadata, "implied by")) {
            found(c, CHECK_UNSORTED_NODES,
                  (site){n, node_read(n, i), format_has(c->conventions, FORMAT_SORTS_NODES)},
                  "it is made later, by %s", node_label(producer).text);
            return;
        }
    }
}

void check_order(checker *c, const graph *g)
{
    search s = {c, CHECKER_NEW(c, uint8_t, g->node_count), CHECKER_NEW(c, size_t, g->node_count),
                CHECKER_NEW(c, visit, g->node_count)};
    if (!s.states || !s.depths || !s.stack)
        return;
    for (size_t i = 0; i < g->node_count; i++)
        if (s.states[i] == UNSEEN)
            search_from(&s, &g->nodes[i]);
    for (size_t i = 0; i < g->node_count && !s.has_cycle; i++)
        check_position(c, &g->nodes[i]);
}
