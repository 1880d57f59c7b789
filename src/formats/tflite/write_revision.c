/* Writes a revision. What is unchanged is copied from the stored tables. */
#include "base/numbers.h"
#include "formats/tflite/reviser.h"
#include "wire/zip_tail.h"

enum { BUFFER_ALIGNMENT = 16 };

typedef struct code_table {
    int32_t *numbers;  /* By old index: the new one, or LEFT_OUT. */
    int32_t *of_nodes; /* By serial. */
    fb_ref_list codes;
} code_table;

static int64_t renumber(void *context, const schema_table *table, const schema_field *field,
                        int64_t number)
{
    tflite_reviser *w = context;
    bool is_buffer =
        strcmp(field->name, "buffer") == 0 || strcmp(field->name, "metadata_buffer") == 0;
    if (is_buffer && (uint64_t)number < w->source.buffers.count)
        w->is_buffer_used[number] = true;
    if (!tflite_names_tensors(table->name, field->name) ||
        (uint64_t)number >= w->original->graphs.items[w->graph]->value_count)
        return number;
    /* An absent field reads as tensor 0, which need not be there any more. */
    return max_int(w->tensor_numbers[w->first_values[w->graph] + number], 0);
}

static fb_table stored_subgraph(tflite_reviser *w, size_t index)
{
    fb_reader *r = w->source.fb;
    fb_vector subgraphs = fb_list(r, w->source.root, TFLITE_MODEL_SUBGRAPHS, SCHEMA_TABLE);
    return index < subgraphs.count ? fb_child_at(r, subgraphs, index) : (fb_table){0};
}

static bool is_same_operator(const node *a, const node *b)
{
    return b && strcmp(a->op, b->op) == 0 && strcmp(a->domain, b->domain) == 0;
}

static const char *code_key(arena *a, const node *n)
{
    return arena_format(a, "%d:%s:%s", n->version, n->domain, n->op);
}

/* From each operator and version that the original uses, to its stored code. Such a code is left
 * out unless a node still needs it. */
static nnprobe_status index_codes(tflite_reviser *w, code_table *t, name_map *out)
{
    fb_reader *r = w->source.fb;
    for (size_t g = 0; g < w->original->graphs.count; g++) {
        fb_vector stored =
            fb_list(r, stored_subgraph(w, g), TFLITE_SUB_GRAPH_OPERATORS, SCHEMA_TABLE);
        for (size_t i = 0; i < stored.count; i++) {
            size_t code = (size_t)fb_integer(r, fb_child_at(r, stored, i),
                                             TFLITE_OPERATOR_OPCODE_INDEX, SCHEMA_UINT32, 0);
            const char *key = code_key(&w->arena, &w->original->graphs.items[g]->nodes[i]);
            TRY(r->status);
            TRY_ALLOC(key && name_map_put(out, &w->arena, key, strlen(key), (int32_t)code), w->err);
            t->numbers[code] = LEFT_OUT;
        }
    }
    return r->status;
}

static nnprobe_status choose_codes(tflite_reviser *w, code_table *t, name_map *known,
                                   node_list *added)
{
    for (size_t g = 0; g < w->revised->graphs.count; g++) {
        for (size_t i = 0; i < w->revised->graphs.items[g]->node_count; i++) {
            const node *n = &w->revised->graphs.items[g]->nodes[i];
            const char *key = code_key(&w->arena, n);
            TRY_ALLOC(key, w->err);
            int32_t code = name_map_find(known, key, strlen(key));
            if (code < 0) {
                code = (int32_t)(w->source.codes.count + added->count);
                TRY_ALLOC(name_map_put(known, &w->arena, key, strlen(key), code) &&
                              LIST_PUSH(&w->arena, added, n),
                          w->err);
            }
            t->of_nodes[n->serial] = code;
            t->numbers[code] = 0;
        }
    }
    return NNPROBE_OK;
}

static nnprobe_status add_codes(tflite_reviser *w, code_table *t)
{
    size_t stored = w->source.codes.count;
    name_map known = {0};
    node_list added = {0};
    t->numbers = ARENA_NEW(&w->arena, int32_t, stored + w->revised->node_count);
    t->of_nodes = ARENA_NEW(&w->arena, int32_t, w->revised->node_count);
    TRY_ALLOC(t->numbers && t->of_nodes, w->err);
    TRY(index_codes(w, t, &known));
    TRY(choose_codes(w, t, &known, &added));
    for (size_t i = 0; i < stored + added.count; i++) {
        if (t->numbers[i] == LEFT_OUT)
            continue;
        fb_ref code = 0;
        if (i < stored)
            code = fb_copy_table(&w->copier, fb_child_at(w->source.fb, w->source.codes, i),
                                 w->source.code_schema);
        else if (added.items)
            TRY(tflite_add_code(&w->builder, &w->source, added.items[i - stored], &code));
        t->numbers[i] = (int32_t)t->codes.count;
        fb_push(&w->builder, &t->codes, code);
    }
    return NNPROBE_OK;
}

static fb_ref add_indices(tflite_reviser *w, const id_list *ids)
{
    int32_t *indices = ARENA_NEW(&w->arena, int32_t, ids->count);
    w->builder.is_out_of_memory |= !indices;
    for (size_t i = 0; indices && i < ids->count; i++)
        indices[i] = ids->items[i] == NO_VALUE ? -1 : w->tensor_numbers[ids->items[i]];
    return indices ? fb_add_numbers(&w->builder, SCHEMA_INT32, indices, ids->count) : 0;
}

static bool keeps_attributes(const node *n, const node *origin)
{
    bool keeps = n->attributes.count == origin->attributes.count;
    for (size_t i = 0; keeps && i < n->attributes.count; i++)
        keeps = revised_attribute_origin(&n->attributes.items[i], origin) != NULL;
    return keeps;
}

static bool are_same_ids(const id_list *a, const id_list *b)
{
    return a->count == b->count &&
           (a->count == 0 || memcmp(a->items, b->items, a->count * sizeof *a->items) == 0);
}

static nnprobe_status add_operator(tflite_reviser *w, const node *n, fb_vector operators,
                                   int32_t code, fb_ref_list *out)
{
    const node *origin = revision_origin(w->revision, n);
    bool is_same = is_same_operator(n, origin),
         keeps_options = is_same && keeps_attributes(n, origin);
    fb_table stored = is_same ? fb_child_at(w->source.fb, operators, origin->index) : (fb_table){0};
    uint32_t skipped = FB_SLOT_BIT(TFLITE_OPERATOR_OPCODE_INDEX) |
                       FB_SLOT_BIT(TFLITE_OPERATOR_INPUTS) | FB_SLOT_BIT(TFLITE_OPERATOR_OUTPUTS);
    if (!keeps_options)
        skipped |= FB_SLOT_BIT(TFLITE_OPERATOR_BUILTIN_OPTIONS_TYPE) |
                   FB_SLOT_BIT(TFLITE_OPERATOR_BUILTIN_OPTIONS) |
                   FB_SLOT_BIT(TFLITE_OPERATOR_BUILTIN_OPTIONS_2_TYPE) |
                   FB_SLOT_BIT(TFLITE_OPERATOR_BUILTIN_OPTIONS_2);
    fb_fields fields;
    TRY(tflite_copy_operator(&w->copier, &w->source, stored, skipped, &fields));
    if (!keeps_options)
        TRY(tflite_set_options(&w->builder, &w->source, stored, n, &fields));
    if (code != 0)
        fb_set_integer(&fields, TFLITE_OPERATOR_OPCODE_INDEX, SCHEMA_UINT32, code);
    fb_set_ref(&fields, TFLITE_OPERATOR_INPUTS, add_indices(w, &n->inputs));
    fb_set_ref(&fields, TFLITE_OPERATOR_OUTPUTS, add_indices(w, &n->outputs));
    fb_push_table(&w->builder, out, &fields);
    w->has_renumbered |= !origin || origin->index != n->index;
    w->has_other_needs |= origin && !(are_same_ids(&n->inputs, &origin->inputs) &&
                                      are_same_ids(&n->outputs, &origin->outputs));
    return NNPROBE_OK;
}

static nnprobe_status add_subgraph(tflite_reviser *w, const code_table *t, fb_ref_list *out)
{
    const graph *g = w->revised->graphs.items[w->graph];
    fb_table stored = stored_subgraph(w, w->graph);
    fb_vector operators = fb_list(w->source.fb, stored, TFLITE_SUB_GRAPH_OPERATORS, SCHEMA_TABLE);
    TRY(w->source.fb->status);
    fb_fields fields = fb_copy_fields(
        &w->copier, stored, schema_field_of(w->model_schema, TFLITE_MODEL_SUBGRAPHS)->table,
        FB_SLOT_BIT(TFLITE_SUB_GRAPH_TENSORS) | FB_SLOT_BIT(TFLITE_SUB_GRAPH_OPERATORS));
    fb_ref_list copies = {0};
    for (const node *n = g->nodes; n < g->nodes + g->node_count; n++)
        TRY_AT(add_operator(w, n, operators, t->numbers[t->of_nodes[n->serial]], &copies), w->err,
               "node %s", node_label(n).text);
    w->has_renumbered |= g->node_count != operators.count;
    fb_set_ref(&fields, TFLITE_SUB_GRAPH_OPERATORS, fb_add_list(&w->builder, &copies));
    fb_ref tensors;
    TRY(tflite_add_tensors(w, stored, &tensors));
    fb_set_ref(&fields, TFLITE_SUB_GRAPH_TENSORS, tensors);
    fb_push_table(&w->builder, out, &fields);
    return NNPROBE_OK;
}

static void set_signatures(tflite_reviser *w, fb_fields *root)
{
    const schema_field *field = schema_field_of(w->model_schema, TFLITE_MODEL_SIGNATURE_DEFS);
    fb_vector stored = fb_list(w->source.fb, w->source.root, field->number, SCHEMA_TABLE);
    fb_ref_list copies = {0};
    for (size_t i = 0; i < stored.count; i++) {
        w->graph = w->original->signatures.items[i].graph->index;
        fb_push(&w->builder, &copies,
                fb_copy_table(&w->copier, fb_child_at(w->source.fb, stored, i), field->table));
    }
    if (fb_has(w->source.root, field->number))
        fb_set_ref(root, field->number, fb_add_list(&w->builder, &copies));
}

static bool speaks_by_index(bytes name)
{
    static const char *const NAMES[] = {"OfflineMemoryAllocation", "model_control_dependencies",
                                        "ONE_op_table", "ONE_execution_plan_table"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (bytes_equal(name, NAMES[i]))
            return true;
    return false;
}

static nnprobe_status set_metadata(tflite_reviser *w, fb_fields *root)
{
    fb_reader *r = w->source.fb;
    const schema_field *field = schema_field_of(w->model_schema, TFLITE_MODEL_METADATA);
    fb_vector entries = fb_list(r, w->source.root, field->number, SCHEMA_TABLE);
    fb_ref_list copies = {0};
    for (size_t i = 0; i < entries.count; i++) {
        fb_table entry = fb_child_at(r, entries, i);
        bytes name = fb_string(r, entry, TFLITE_METADATA_NAME);
        if (bytes_equal(name, "COMPRESSION_METADATA"))
            return error_unsupported(r->err, "weights that are compressed for LiteRT Micro cannot "
                                             "be changed");
        if (w->has_renumbered && speaks_by_index(name))
            draft_note(w->draft,
                       "The metadata \"%.*s\" lists tensors or operators that have moved, and is "
                       "left out.",
                       (int)name.size, (const char *)name.data);
        else if (w->has_other_needs && bytes_equal(name, "OfflineMemoryAllocation"))
            draft_note(w->draft, "The metadata \"OfflineMemoryAllocation\" plans memory for "
                                 "tensors that have changed, and is left out.");
        else
            fb_push(&w->builder, &copies, fb_copy_table(&w->copier, entry, field->table));
    }
    if (fb_has(w->source.root, field->number))
        fb_set_ref(root, field->number, fb_add_list(&w->builder, &copies));
    return r->status;
}

typedef struct trailer {
    uint64_t start, size; /* `start` is a guess until the FlatBuffer has been built once. */
    LIST_OF(bytes) buffers;
} trailer;

static bool lies_after(tflite_reviser *w, size_t buffer)
{
    fb_table table = fb_child_at(w->source.fb, w->source.buffers, buffer);
    return (uint64_t)fb_integer(w->source.fb, table, TFLITE_BUFFER_OFFSET, SCHEMA_UINT64, 0) > 1;
}

/* Buffers stay inside the FlatBuffer or after it, and new ones go after it if any other does. */
static nnprobe_status set_buffers(tflite_reviser *w, trailer *after, fb_fields *root)
{
    size_t stored = w->source.buffers.count;
    bool any_lies_after = false;
    fb_ref_list buffers = {0};
    for (size_t i = 0; i < stored + w->new_buffers.count; i++) {
        bytes content = i < stored ? (bytes){0} : w->new_buffers.items[i - stored];
        if (i < stored && w->is_buffer_used[i])
            TRY(tflite_buffer(&w->source, (int64_t)i, &content));
        bool goes_after = i < stored ? lies_after(w, i) : any_lies_after;
        any_lies_after |= goes_after;
        fb_fields fields = {0};
        if (content.size > 0 && goes_after) {
            after->size += (BUFFER_ALIGNMENT - after->size % BUFFER_ALIGNMENT) % BUFFER_ALIGNMENT;
            fb_set_integer(&fields, TFLITE_BUFFER_OFFSET, SCHEMA_UINT64,
                           (int64_t)(after->start + after->size));
            fb_set_integer(&fields, TFLITE_BUFFER_SIZE, SCHEMA_UINT64, (int64_t)content.size);
            after->size += content.size;
            TRY_ALLOC(LIST_PUSH(&w->arena, &after->buffers, content), w->err);
        } else if (content.size > 0) {
            fb_set_ref(&fields, TFLITE_BUFFER_DATA, fb_add_blob(&w->builder, content));
        }
        fb_push_table(&w->builder, &buffers, &fields);
    }
    fb_set_ref(root, TFLITE_MODEL_BUFFERS, fb_add_list(&w->builder, &buffers));
    return NNPROBE_OK;
}

static nnprobe_status build(tflite_reviser *w, trailer *after)
{
    TRY_ALLOC(w->is_buffer_used = ARENA_NEW(&w->arena, bool, w->source.buffers.count), w->err);
    TRY(tflite_number_tensors(w));
    uint32_t skipped = FB_SLOT_BIT(TFLITE_MODEL_OPERATOR_CODES) |
                       FB_SLOT_BIT(TFLITE_MODEL_SUBGRAPHS) | FB_SLOT_BIT(TFLITE_MODEL_BUFFERS) |
                       FB_SLOT_BIT(TFLITE_MODEL_METADATA) |
                       FB_SLOT_BIT(TFLITE_MODEL_SIGNATURE_DEFS) |
                       FB_SLOT_BIT(TFLITE_MODEL_EXTERNAL_BUFFER_GROUPS) |
                       FB_SLOT_BIT(TFLITE_MODEL_EXTERNAL_BUFFERS);
    fb_fields root = fb_copy_fields(&w->copier, w->source.root, w->model_schema, skipped);
    code_table codes = {0};
    TRY(add_codes(w, &codes));
    fb_set_ref(&root, TFLITE_MODEL_OPERATOR_CODES, fb_add_list(&w->builder, &codes.codes));
    fb_ref_list subgraphs = {0};
    for (w->graph = 0; w->graph < w->revised->graphs.count; w->graph++)
        TRY(add_subgraph(w, &codes, &subgraphs));
    fb_set_ref(&root, TFLITE_MODEL_SUBGRAPHS, fb_add_list(&w->builder, &subgraphs));
    w->graph = 0;
    set_signatures(w, &root);
    TRY(set_metadata(w, &root));
    TRY(set_buffers(w, after, &root));
    TRY(w->source.fb->status);
    draft_note_unknown_fields(w->draft, w->copier.unknown_count);
    if (w->original->files.count > 1)
        draft_note(w->draft, "The weights of its external buffers are now in the file itself.");
    return fb_finish(&w->builder, fb_add_table(&w->builder, &root),
                     w->source.is_circle ? "CIR0" : "TFL3", w->err);
}

/* Gives the size of the FlatBuffer in *start, which is where the buffers after it were put. */
static nnprobe_status write_once(revision *r, uint64_t *start, model_draft *out, nnprobe_error *err)
{
    tflite_reviser w = {r, revision_original(r), .draft = out, .err = err, .builder = {&out->file}};
    TRY(revision_model(r, &w.revised, err));
    /* The reader's functions want a model that they may change, and here need only its bytes. */
    model file = {.contents = w.original->contents};
    fb_reader fb = fb_open(file.contents, err);
    w.model_schema = tflite_open_source(&w.source, &file, &fb);
    w.copier = (fb_copier){&fb, &w.builder, renumber, &w};
    trailer after = {*start};
    nnprobe_status status = build(&w, &after);
    *start = rope_size(&out->file);
    for (size_t i = 0; i < after.buffers.count; i++) {
        rope_pad(&out->file, BUFFER_ALIGNMENT);
        rope_borrow(&out->file, after.buffers.items[i]);
    }
    arena_free(&w.arena);
    return status;
}

nnprobe_status tflite_write_revision(revision *r, model_draft *out, nnprobe_error *err)
{
    uint64_t start = 0;
    TRY(write_once(r, &start, out, err));
    if (rope_size(&out->file) > start) {
        rope_clear(&out->file);
        out->notes.count = 0;
        TRY(write_once(r, &start, out, err));
    }
    /* TFLite's metadata tools append labels and vocabularies in this way. */
    zip_tail_copy(revision_original(r)->contents, &out->file);
    return NNPROBE_OK;
}
