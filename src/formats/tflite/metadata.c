#include "base/numbers.h"
#include "formats/tflite/reader.h"

/* The slots of the FlatBuffer that TFLite's metadata tools add. */
enum { CARD_NAME, CARD_DESCRIPTION, CARD_VERSION, CARD_SUBGRAPHS, CARD_AUTHOR, CARD_LICENSE };
enum { SUBGRAPH_INPUTS = 2, SUBGRAPH_OUTPUTS = 3, TENSOR_DESCRIPTION = 1 };

static nnprobe_status describe_tensors(tflite_reader *r, fb_reader *card, fb_table subgraph,
                                       uint32_t slot, const id_list *ids)
{
    fb_vector tensors = fb_list(card, subgraph, slot, SCHEMA_TABLE);
    for (size_t i = 0; i < min_size(tensors.count, ids->count); i++) {
        bytes words = fb_string(card, fb_child_at(card, tensors, i), TENSOR_DESCRIPTION);
        if (words.size > 0)
            TRY(model_string(r->m, words, &model_edit_value(r->m, ids->items[i])->description,
                             r->err));
    }
    return NNPROBE_OK;
}

/* Runtimes ignore the card, so whatever is damaged in it is only left out. */
static nnprobe_status read_model_card(tflite_reader *r, bytes content)
{
    static const char *const KEYS[] = {[CARD_NAME] = "name",
                                       [CARD_VERSION] = "version",
                                       [CARD_AUTHOR] = "author",
                                       [CARD_LICENSE] = "license"};
    nnprobe_error ignored;
    fb_reader card = fb_open(content, &ignored);
    fb_table root = fb_root(&card);
    for (uint32_t slot = 0; slot < COUNT_OF(KEYS); slot++) {
        bytes words = KEYS[slot] ? fb_string(&card, root, slot) : (bytes){0};
        if (words.size > 0)
            TRY(model_add_property(r->m, &r->m->metadata, bytes_of(KEYS[slot]), words, r->err));
    }
    bytes description = fb_string(&card, root, CARD_DESCRIPTION);
    if (description.size > 0)
        TRY(model_string(r->m, description, &r->m->description, r->err));
    fb_vector subgraphs = fb_list(&card, root, CARD_SUBGRAPHS, SCHEMA_TABLE);
    fb_table first = subgraphs.count > 0 ? fb_child_at(&card, subgraphs, 0) : (fb_table){0};
    TRY(describe_tensors(r, &card, first, SUBGRAPH_INPUTS, &r->m->main->inputs));
    return describe_tensors(r, &card, first, SUBGRAPH_OUTPUTS, &r->m->main->outputs);
}

/* Text is padded with zeros. Most other entries are FlatBuffers of their own. */
static bool trim_to_text(bytes *content)
{
    enum { LONGEST = 4096 };
    if (content->size > LONGEST)
        return false;
    bytes trimmed = *content;
    while (trimmed.size > 0 && trimmed.data[trimmed.size - 1] == 0)
        trimmed.size--;
    for (size_t i = 0; i < trimmed.size; i++)
        if ((trimmed.data[i] < ' ' && trimmed.data[i] != '\n') || trimmed.data[i] > '~')
            return false;
    *content = trimmed;
    return true;
}

static nnprobe_status read_metadata(tflite_reader *r, fb_table entry)
{
    model *m = r->m;
    bytes content, name = fb_string(r->fb, entry, TFLITE_METADATA_NAME);
    int64_t buffer = fb_integer(r->fb, entry, TFLITE_METADATA_BUFFER, SCHEMA_UINT32, 0);
    TRY(r->fb->status);
    TRY(tflite_buffer(r, buffer, &content));
    if (bytes_equal(name, "TFLITE_METADATA") && !property_find(&m->metadata, "TFLITE_METADATA"))
        TRY(read_model_card(r, content));
    if (trim_to_text(&content))
        return model_add_property(m, &m->metadata, name, content, r->err);
    const char *key;
    TRY(model_string(m, name, &key, r->err));
    return model_format_property(m, &m->metadata, key, r->err, "(%zu bytes)", content.size);
}

nnprobe_status tflite_read_header(tflite_reader *r)
{
    model *m = r->m;
    long long version = fb_integer(r->fb, r->root, TFLITE_MODEL_VERSION, SCHEMA_UINT32, 0);
    TRY_ALLOC(m->format_version = arena_format(&m->arena, "schema %lld", version), r->err);
    /* Converters put their name here. */
    bytes description = fb_string(r->fb, r->root, TFLITE_MODEL_DESCRIPTION);
    if (description.size > 0)
        TRY(model_string(m, description, &m->producer, r->err));
    fb_vector entries = fb_list(r->fb, r->root, TFLITE_MODEL_METADATA, SCHEMA_TABLE);
    for (size_t i = 0; i < entries.count; i++)
        TRY_AT(read_metadata(r, fb_child_at(r->fb, entries, i)), r->err, "metadata %zu", i);
    return r->fb->status;
}
