/* Arguments that are values of the graph become a node's inputs, and the others its attributes. */
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/pt2/reader.h"

static const char *const LAYOUTS[] = {"unknown",    "sparse_coo", "sparse_csr", "sparse_csc",
                                      "sparse_bsr", "sparse_bsc", "mkldnn",     "strided"};
static const char *const MEMORY_FORMATS[] = {"unknown", "contiguous_format", "channels_last",
                                             "channels_last_3d", "preserve_format"};

static const struct kind_row {
    const char *kind;
    attribute_kind as;
} NUMBERS[] = {
    {"as_int", ATTRIBUTE_INTS},         {"as_ints", ATTRIBUTE_INTS},
    {"as_bool", ATTRIBUTE_INTS},        {"as_bools", ATTRIBUTE_INTS},
    {"as_sym_int", ATTRIBUTE_INTS},     {"as_sym_ints", ATTRIBUTE_INTS},
    {"as_sym_bool", ATTRIBUTE_INTS},    {"as_sym_bools", ATTRIBUTE_INTS},
    {"as_float", ATTRIBUTE_FLOATS},     {"as_floats", ATTRIBUTE_FLOATS},
    {"as_sym_float", ATTRIBUTE_FLOATS}, {"as_sym_floats", ATTRIBUTE_FLOATS},
};

static attribute_kind kind_of(const char *kind)
{
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++)
        if (strcmp(NUMBERS[i].kind, kind) == 0)
            return NUMBERS[i].as;
    return ATTRIBUTE_STRINGS;
}

/* The items of symbolic lists are unions themselves. */
static json_object *unwrapped(json_object *item)
{
    pt2_union inner = pt2_union_of(item);
    return strncmp(inner.kind, "as_", 3) == 0 ? inner.content : item;
}

/* Non-finite numbers are strings, such as "-Infinity". */
static double real_of(json_object *number)
{
    const char *spelled = json_text(number, NULL);
    return spelled ? strtod(spelled, NULL) : json_object_get_double(number);
}

static const char *spell(pt2_reader *r, const char *kind, json_object *item)
{
    uint64_t number = (uint64_t)json_integer(item, -1);
    if (strcmp(kind, "as_scalar_type") == 0)
        return dtype_name(pt2_dtype((int64_t)number));
    if (strcmp(kind, "as_layout") == 0 && number < COUNT_OF(LAYOUTS))
        return LAYOUTS[number];
    if (strcmp(kind, "as_memory_format") == 0 && number < COUNT_OF(MEMORY_FORMATS))
        return MEMORY_FORMATS[number];
    if (strcmp(kind, "as_device") == 0) {
        const char *type = json_text(json_member(item, "type"), "");
        long long index = json_integer(json_member(item, "index"), -1);
        return index < 0 ? arena_format(&r->m->arena, "%s", type)
                         : arena_format(&r->m->arena, "%s:%lld", type, index);
    }
    const char *plain = json_text(item, NULL);
    if (!plain)
        plain = json_object_to_json_string_ext(item, JSON_C_TO_STRING_PLAIN);
    return plain ? arena_string(&r->m->arena, plain, strlen(plain)) : NULL;
}

static nnprobe_status add_literal(pt2_reader *r, pt2_union argument, attribute_kind kind,
                                  const char *name, node *n)
{
    attribute *a;
    bool is_list = json_object_is_type(argument.content, json_type_array);
    size_t count = is_list ? json_length(argument.content) : 1;
    TRY(node_add_attribute(r->m, n, name, kind, count, &a, r->err));
    a->is_list = is_list;
    for (size_t i = 0; i < count; i++) {
        json_object *item = unwrapped(is_list ? json_at(argument.content, i) : argument.content);
        if (kind == ATTRIBUTE_INTS)
            ((int64_t *)a->ints)[i] = json_object_get_int64(item);
        else if (kind == ATTRIBUTE_FLOATS)
            ((double *)a->floats)[i] = real_of(item);
        else
            TRY_ALLOC(((const char **)a->strings)[i] = spell(r, argument.kind, item), r->err);
    }
    return NNPROBE_OK;
}

static nnprobe_status add_subgraph(pt2_reader *r, json_object *source, const char *name, node *n)
{
    pt2_scope scope;
    attribute *a;
    TRY(pt2_read_graph(r, json_member(source, "graph"), &scope));
    TRY(model_string(r->m, bytes_of(json_text(json_member(source, "name"), "")), &scope.g->name,
                     r->err));
    TRY(node_add_attribute(r->m, n, name, ATTRIBUTE_GRAPH, 1, &a, r->err));
    a->graph = scope.g;
    return NNPROBE_OK;
}

static nnprobe_status read_argument(pt2_reader *r, pt2_scope *scope, json_object *source,
                                    const char *name, node *n)
{
    pt2_union argument = pt2_union_of(source);
    if (strcmp(argument.kind, "as_graph") == 0)
        return add_subgraph(r, argument.content, name, n);
    if (strcmp(argument.kind, "as_none") == 0)
        return node_add_attribute(r->m, n, name, ATTRIBUTE_NONE, 0, &(attribute *){NULL}, r->err);
    size_t before = n->inputs.count;
    TRY(pt2_add_values(r, scope, source, &n->inputs));
    attribute_kind kind = kind_of(argument.kind);
    if (n->inputs.count == before)
        return add_literal(r, argument, kind, name, n);
    /* A list such as [batch, 2, 3] is also kept as words, which show where each value goes. */
    bool is_mixed = kind != ATTRIBUTE_STRINGS && json_length(argument.content) > 0;
    return is_mixed ? add_literal(r, argument, ATTRIBUTE_STRINGS, name, n) : NNPROBE_OK;
}

static nnprobe_status note_passing(pt2_reader *r, const char *const *names, json_object *arguments,
                                   bool by_keyword, node *n)
{
    enum { BY_POSITION = 1, BY_KEYWORD = 2 };
    text list = {0};
    for (size_t i = 0; i < json_length(arguments); i++) {
        int64_t kind = json_integer(json_member(json_at(arguments, i), "kind"), 0);
        if (kind == (by_keyword ? BY_KEYWORD : BY_POSITION)) {
            text_separate(&list, ", ");
            text_add(&list, "%s", names[i]);
        }
    }
    property entry = {by_keyword ? "kwargs" : "args", text_finish(&list, &r->m->arena)};
    TRY_ALLOC(entry.value && (!entry.value[0] || LIST_PUSH(&r->m->arena, &n->metadata, entry)),
              r->err);
    return NNPROBE_OK;
}

nnprobe_status pt2_read_arguments(pt2_reader *r, pt2_scope *scope, json_object *arguments, node *n)
{
    arena *a = &r->m->arena;
    LIST_OF(const char *) input_names = {0};
    const char **names = ARENA_NEW(&r->scratch, const char *, json_length(arguments));
    TRY_ALLOC(names, r->err);
    for (size_t i = 0; i < json_length(arguments); i++) {
        json_object *argument = json_at(arguments, i);
        const char *stored = json_text(json_member(argument, "name"), "");
        names[i] = stored[0] ? arena_format(a, "%s", stored) : arena_format(a, "arg%zu", i);
        TRY_ALLOC(names[i], r->err);
        TRY_AT(read_argument(r, scope, json_member(argument, "arg"), names[i], n), r->err,
               "argument \"%s\"", names[i]);
        while (input_names.count < n->inputs.count)
            TRY_ALLOC(LIST_PUSH(a, &input_names, names[i]), r->err);
    }
    n->input_names = input_names.items;
    TRY(note_passing(r, names, arguments, false, n));
    return note_passing(r, names, arguments, true, n);
}
