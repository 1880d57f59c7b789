/* A node's metadata, and two short entries drawn from it: "module" and "source". */
#include <stdlib.h>

#include "formats/pt2/reader.h"

/* The stack is "key,path,class" triples joined by semicolons, outermost first. */
static nnprobe_status add_module(pt2_reader *r, const char *stack, node *n)
{
    const char *semicolon = strrchr(stack, ';');
    const char *comma = strchr(semicolon ? semicolon : stack, ',');
    if (!comma || strstr(comma, "_empty_nn_module_stack"))
        return NNPROBE_OK;
    const char *path = comma + 1, *end = path + strcspn(path, ",");
    /* Torch 2.4 starts from the variable that holds the model: L['self'].fc */
    if (strncmp(path, "L['", 3) == 0) {
        path += strcspn(path, ".,");
        path += *path == '.';
    }
    if (path == end)
        return NNPROBE_OK;
    return model_add_property(r->m, &n->metadata, bytes_of("module"),
                              (bytes){(const uint8_t *)path, (size_t)(end - path)}, r->err);
}

static bool is_users_file(const char *file, size_t length)
{
    return file[0] != '<' && strncmp(file, "torch/", 6) != 0 && !memmem(file, length, "/torch/", 7);
}

/* A frame is `File "net.py", line 8, in forward`, and its code on the next line. The innermost
 * frames are torch's own, which say nothing about this model. */
static nnprobe_status add_source(pt2_reader *r, const char *trace, node *n)
{
    static const char OPENING[] = "File \"", MIDDLE[] = "\", line ";
    const char *file = NULL, *file_end = NULL;
    for (const char *at = trace; (at = strstr(at, OPENING));) {
        const char *start = at + strlen(OPENING);
        at = start + strcspn(start, "\"");
        if (strncmp(at, MIDDLE, strlen(MIDDLE)) == 0 &&
            is_users_file(start, (size_t)(at - start))) {
            file = start;
            file_end = at;
        }
    }
    if (!file)
        return NNPROBE_OK;
    const char *slash = memrchr(file, '/', (size_t)(file_end - file));
    file = slash ? slash + 1 : file;
    const char *code = file_end + strcspn(file_end, "\n");
    code += strspn(code, "\n ");
    int code_length = strncmp(code, OPENING, strlen(OPENING)) == 0 ? 0 : (int)strcspn(code, "\n");
    return model_format_property(r->m, &n->metadata, "source", r->err, "%.*s:%ld%s%.*s",
                                 (int)(file_end - file), file,
                                 strtol(file_end + strlen(MIDDLE), NULL, 10),
                                 code_length > 0 ? ": " : "", code_length, code);
}

nnprobe_status pt2_read_metadata(pt2_reader *r, json_object *entries, node *n)
{
    TRY(add_module(r, json_text(json_member(entries, "nn_module_stack"), ""), n));
    TRY(add_source(r, json_text(json_member(entries, "stack_trace"), ""), n));
    for (json_entries e = json_entries_of(entries); json_entries_next(&e);)
        TRY(model_add_property(r->m, &n->metadata, bytes_of(e.key),
                               bytes_of(json_text(e.value, "")), r->err));
    return NNPROBE_OK;
}
