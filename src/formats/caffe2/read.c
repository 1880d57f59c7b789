/* Operators overwrite blobs in place, so every write makes a new value under the same name, and
 * a name means its latest writer. */
#include "formats/caffe2/parts.h"

typedef struct scope {
    model *model;
    graph *graph;
    name_map blobs;
    struct scope *outer; /* For a net inside an operator: the scope of that operator. */
    node *holder;
    name_map captured; /* For each blob, the last node that captured it. */
    /* The nets of If and While write to the blobs around them without declaring it. Such a blob
     * becomes an output of the operator when something reads it. */
    LIST_OF(bytes) written;
    name_map hidden_writers;
    int depth;
    nnprobe_error *err;
} scope;

static nnprobe_status read_net(scope *s, const pb_index *net);

static nnprobe_status read_string(scope *s, const pb_index *message, uint32_t number,
                                  const char **out)
{
    return model_string(s->model, message->at[number].payload, out, s->err);
}

static node *hidden_writer(const scope *s, bytes name)
{
    int32_t index = name_map_find(&s->hidden_writers, name.data, name.size);
    return index < 0 ? NULL : &s->graph->nodes[index];
}

static nnprobe_status write_blob(scope *s, bytes name, value_id *out)
{
    model *m = s->model;
    TRY(model_add_value(m, s->graph, name, out, s->err));
    TRY_ALLOC(name_map_put(&s->blobs, &m->arena, name.data, name.size, *out), s->err);
    if (hidden_writer(s, name))
        TRY_ALLOC(name_map_put(&s->hidden_writers, &m->arena, name.data, name.size, -1), s->err);
    return NNPROBE_OK;
}

static nnprobe_status write_output(scope *s, bytes name, value_id *out)
{
    TRY_ALLOC(!s->outer || LIST_PUSH(&s->model->arena, &s->written, name), s->err);
    return write_blob(s, name, out);
}

static bool is_visible(const scope *s, bytes name)
{
    while (s && name_map_find(&s->blobs, name.data, name.size) == NO_VALUE &&
           !hidden_writer(s, name))
        s = s->outer;
    return s != NULL;
}

/* A blob that nothing has written is an input, whether or not the net declares it. */
static nnprobe_status read_blob(scope *s, bytes name, value_id *out)
{
    arena *a = &s->model->arena;
    node *writer = hidden_writer(s, name);
    if (writer) {
        TRY(write_blob(s, name, out));
        TRY_ALLOC(LIST_PUSH(a, &writer->outputs, *out), s->err);
        model_edit_value(s->model, *out)->producer = writer;
    }
    *out = name_map_find(&s->blobs, name.data, name.size);
    if (*out != NO_VALUE)
        return NNPROBE_OK;
    if (!is_visible(s->outer, name)) {
        TRY(write_blob(s, name, out));
        TRY_ALLOC(LIST_PUSH(a, &s->graph->inputs, *out), s->err);
        return NNPROBE_OK;
    }
    TRY(read_blob(s->outer, name, out));
    if (name_map_find(&s->outer->captured, name.data, name.size) != (int32_t)s->holder->index) {
        TRY_ALLOC(
            name_map_put(&s->outer->captured, a, name.data, name.size, (int32_t)s->holder->index),
            s->err);
        TRY_ALLOC(LIST_PUSH(a, &s->holder->captures, *out), s->err);
    }
    return NNPROBE_OK;
}

/* `out` may be NULL. */
static nnprobe_status access_blobs(scope *s, pb_items names,
                                   nnprobe_status (*access)(scope *, bytes, value_id *),
                                   id_list *out)
{
    while (pb_items_next(&names)) {
        value_id id;
        TRY(access(s, names.payload, &id));
        TRY_ALLOC(!out || LIST_PUSH(&s->model->arena, out, id), s->err);
    }
    return NNPROBE_OK;
}

/* A net in an operator's argument sees the blobs around it. One in a net's argument stands
 * alone. */
static nnprobe_status read_inner_net(scope *s, node *holder, const char *name, bytes net)
{
    if (s->depth + 1 == MAX_GRAPH_NESTING)
        return error_limit(s->err, "nets are nested more than %d deep", MAX_GRAPH_NESTING);
    scope inner = {s->model, .outer = holder ? s : NULL, .holder = holder, .depth = s->depth + 1,
                   .err = s->err};
    TRY(model_add_graph(s->model, holder ? s->graph : NULL, &inner.graph, s->err));
    pb_index fields;
    TRY(pb_index_message(net, &fields, s->err));
    TRY(read_net(&inner, &fields));
    if (!inner.graph->name[0])
        inner.graph->name = name;
    if (holder) {
        bool shares_blobs = strcmp(holder->op, "If") == 0 || strcmp(holder->op, "While") == 0;
        for (size_t i = 0; shares_blobs && i < inner.written.count; i++)
            TRY_ALLOC(LIST_PUSH(&s->model->arena, &s->written, inner.written.items[i]), s->err);
        attribute *a;
        TRY(node_add_attribute(s->model, holder, name, ATTRIBUTE_GRAPH, 1, &a, s->err));
        a->graph = inner.graph;
    }
    return NNPROBE_OK;
}

static bool holds_nets(const pb_index *argument)
{
    return argument->at[CAFFE2_ARGUMENT_N].count || argument->at[CAFFE2_ARGUMENT_NETS].count;
}

static nnprobe_status read_inner_nets(scope *s, node *holder, const char *name,
                                      const pb_index *argument)
{
    if (argument->at[CAFFE2_ARGUMENT_N].count)
        return read_inner_net(s, holder, name, argument->at[CAFFE2_ARGUMENT_N].payload);
    pb_items nets = pb_items_of(argument, CAFFE2_ARGUMENT_NETS);
    for (size_t i = 0; pb_items_next(&nets); i++) {
        const char *label = arena_format(&s->model->arena, "%.200s[%zu]", name, i);
        TRY_ALLOC(label, s->err);
        TRY(read_inner_net(s, holder, label, nets.payload));
    }
    return NNPROBE_OK;
}

static nnprobe_status read_operator_argument(scope *s, node *n, bytes stored)
{
    pb_index argument;
    const char *name;
    attribute *a;
    TRY(pb_index_message(stored, &argument, s->err));
    TRY(read_string(s, &argument, CAFFE2_ARGUMENT_NAME, &name));
    if (holds_nets(&argument))
        return read_inner_nets(s, n, name, &argument);
    /* Weights stay undecoded: declare_output points this attribute at the output. */
    if (strcmp(name, "values") == 0 && strstr(n->op, "Given"))
        return node_add_attribute(s->model, n, name, ATTRIBUTE_NONE, 0, &a, s->err);
    TRY_AT(caffe2_add_attribute(s->model, n, name, &argument, s->err), s->err, "\"%s\"", name);
    return NNPROBE_OK;
}

/* What one branch writes counts only after the operator, not in its other branch. */
static nnprobe_status read_operator_arguments(scope *s, node *n, const pb_index *op)
{
    size_t first = s->written.count;
    for (pb_items items = pb_items_of(op, CAFFE2_OPERATOR_ARG); pb_items_next(&items);)
        TRY(read_operator_argument(s, n, items.payload));
    for (size_t i = first; i < s->written.count; i++) {
        bytes name = s->written.items[i];
        TRY_ALLOC(name_map_put(&s->hidden_writers, &s->model->arena, name.data, name.size,
                               (int32_t)n->index),
                  s->err);
    }
    return NNPROBE_OK;
}

static nnprobe_status declare_output(scope *s, node *n, const pb_index *op)
{
    value *first = model_edit_value(s->model, n->outputs.items[0]);
    TRY(caffe2_declare_output(s->model, op, first, s->err));
    for (size_t i = 0; first->constant && i < n->attributes.count; i++) {
        attribute *a = &n->attributes.items[i];
        if (a->kind == ATTRIBUTE_NONE)
            *a = (attribute){a->name, ATTRIBUTE_TENSOR, .count = 1, .tensor = first};
    }
    return NNPROBE_OK;
}

static nnprobe_status add_notes(scope *s, property_list *list, const char *key, pb_items notes)
{
    while (pb_items_next(&notes))
        if (notes.payload.size > 0)
            TRY(model_add_property(s->model, list, bytes_of(key), notes.payload, s->err));
    return NNPROBE_OK;
}

static nnprobe_status read_operator_notes(scope *s, property_list *list, const pb_index *op)
{
    pb_index device;
    TRY(pb_index_message(op->at[CAFFE2_OPERATOR_DEVICE_OPTION].payload, &device, s->err));
    TRY(add_notes(s, list, "engine", pb_items_of(op, CAFFE2_OPERATOR_ENGINE)));
    TRY(add_notes(s, list, "control_input", pb_items_of(op, CAFFE2_OPERATOR_CONTROL_INPUT)));
    TRY(add_notes(s, list, "debug_info", pb_items_of(op, CAFFE2_OPERATOR_DEBUG_INFO)));
    return add_notes(s, list, "node_name", pb_items_of(&device, CAFFE2_DEVICE_NODE_NAME));
}

static nnprobe_status read_operator(scope *s, node *n, bytes stored)
{
    pb_index op;
    TRY(pb_index_message(stored, &op, s->err));
    TRY(read_string(s, &op, CAFFE2_OPERATOR_TYPE, &n->op));
    TRY(read_string(s, &op, CAFFE2_OPERATOR_NAME, &n->name));
    TRY(read_string(s, &op, CAFFE2_OPERATOR_DOMAIN, &n->domain));
    if (strcmp(n->domain, "caffe2") == 0)
        n->domain = "";
    TRY(access_blobs(s, pb_items_of(&op, CAFFE2_OPERATOR_INPUT), read_blob, &n->inputs));
    TRY(read_operator_arguments(s, n, &op));
    TRY(access_blobs(s, pb_items_of(&op, CAFFE2_OPERATOR_OUTPUT), write_output, &n->outputs));
    node_claim_outputs(s->model, n);
    if (n->outputs.count > 0)
        TRY(declare_output(s, n, &op));
    return read_operator_notes(s, &n->metadata, &op);
}

static nnprobe_status read_operators(scope *s, const pb_index *net)
{
    TRY(model_add_nodes(s->model, s->graph, net->at[CAFFE2_NET_OP].count, s->err));
    pb_items ops = pb_items_of(net, CAFFE2_NET_OP);
    for (node *n = s->graph->nodes; pb_items_next(&ops); n++) {
        nnprobe_status status = read_operator(s, n, ops.payload);
        /* Naming every level of a deep nest would crowd the cause out of the message. */
        if (s->depth > 2)
            TRY(status);
        TRY_AT(status, s->err, "node %s", node_label(n).text);
    }
    return NNPROBE_OK;
}

static nnprobe_status add_setting(scope *s, const char *name, const pb_index *argument)
{
    node holder = {0};
    TRY(caffe2_add_attribute(s->model, &holder, name, argument, s->err));
    const attribute *a = holder.attributes.items;
    text content = {0};
    for (size_t i = 0; a->kind != ATTRIBUTE_BYTES && i < a->count; i++) {
        text_separate(&content, ", ");
        if (a->kind == ATTRIBUTE_INTS)
            text_add(&content, "%lld", (long long)a->ints[i]);
        else if (a->kind == ATTRIBUTE_FLOATS)
            text_add(&content, "%g", a->floats[i]);
        else
            text_add(&content, "%s", a->strings[i]);
    }
    if (a->kind == ATTRIBUTE_BYTES)
        text_add(&content, "%zu bytes", a->count);
    property entry = {name, text_finish(&content, &s->model->arena)};
    TRY_ALLOC(entry.value && LIST_PUSH(&s->model->arena, &s->model->metadata, entry), s->err);
    return NNPROBE_OK;
}

static nnprobe_status read_net_argument(scope *s, bytes stored)
{
    pb_index argument;
    const char *name;
    TRY(pb_index_message(stored, &argument, s->err));
    TRY(read_string(s, &argument, CAFFE2_ARGUMENT_NAME, &name));
    if (strcmp(name, "shape_info") == 0 || strcmp(name, "qshape_info") == 0) {
        TRY_AT(caffe2_read_shape_info(s->model, &s->blobs, &argument, s->err), s->err, "%s", name);
        return NNPROBE_OK;
    }
    if (holds_nets(&argument))
        return read_inner_nets(s, NULL, name, &argument);
    return s->depth == 0 ? add_setting(s, name, &argument) : NNPROBE_OK;
}

static nnprobe_status read_net(scope *s, const pb_index *net)
{
    graph *g = s->graph;
    TRY(read_string(s, net, CAFFE2_NET_NAME, &g->name));
    TRY(access_blobs(s, pb_items_of(net, CAFFE2_NET_EXTERNAL_INPUT), read_blob, NULL));
    TRY(read_operators(s, net));
    TRY(access_blobs(s, pb_items_of(net, CAFFE2_NET_EXTERNAL_OUTPUT), read_blob, &g->outputs));
    for (pb_items items = pb_items_of(net, CAFFE2_NET_ARG); pb_items_next(&items);)
        TRY(read_net_argument(s, items.payload));
    caffe2_imply_types(s->model, g);
    return NNPROBE_OK;
}

static bytes first_of(pb_items items)
{
    return pb_items_next(&items) ? items.payload : (bytes){0};
}

/* Exporters also give the net's real input a one-element fill, only so that its blob exists. */
static bool is_placeholder(const value *v, bytes name, bytes net_input)
{
    return shape_is_known(&v->shape) && shape_count(&v->shape) <= 1 && name.size > 0 &&
           name.size == net_input.size && memcmp(name.data, net_input.data, name.size) == 0;
}

static nnprobe_status read_weights_operator(scope *s, bytes stored, bytes net_input)
{
    pb_index op;
    value weight = {.shape.rank = RANK_UNKNOWN};
    TRY(pb_index_message(stored, &op, s->err));
    TRY(caffe2_declare_weight(s->model, &op, &weight, s->err));
    for (pb_items names = pb_items_of(&op, CAFFE2_OPERATOR_OUTPUT); pb_items_next(&names);) {
        if (is_placeholder(&weight, names.payload, net_input))
            continue;
        value_id id;
        TRY(write_blob(s, names.payload, &id));
        value *v = model_edit_value(s->model, id);
        *v = (value){v->name,
                     .dtype = weight.dtype,
                     .shape = weight.shape,
                     .quantization = weight.quantization,
                     .constant = weight.constant,
                     .owner = v->owner,
                     .index = v->index};
    }
    return NNPROBE_OK;
}

static nnprobe_status index_net(scope *s, bytes file, pb_index *out)
{
    bytes net;
    TRY(caffe2_binary_net(&s->model->arena, file, &net, s->err));
    return pb_index_message(net, out, s->err);
}

static nnprobe_status read_weights(scope *s, const char *path, bytes net_input)
{
    bytes file;
    pb_index net;
    TRY(model_map_file(s->model, path, &file, s->err));
    if (!caffe2_detect(file))
        return error_invalid(s->err, "it is not a Caffe2 net");
    TRY(index_net(s, file, &net));
    pb_items ops = pb_items_of(&net, CAFFE2_NET_OP);
    for (size_t i = 0; pb_items_next(&ops); i++)
        TRY_AT(read_weights_operator(s, ops.payload, net_input), s->err, "node #%zu", i);
    return NNPROBE_OK;
}

nnprobe_status caffe2_read(model *m, nnprobe_error *err)
{
    scope s = {m, .err = err};
    pb_index net, first_op;
    TRY(index_net(&s, m->contents, &net));
    TRY(model_add_graph(m, NULL, &s.graph, err));
    TRY(pb_index_message(first_of(pb_items_of(&net, CAFFE2_NET_OP)), &first_op, err));
    bytes net_input = first_of(pb_items_of(&first_op, CAFFE2_OPERATOR_INPUT));
    if (m->settings.weights_path)
        TRY_AT(read_weights(&s, m->settings.weights_path, net_input), err, "%s",
               m->settings.weights_path);
    TRY(add_notes(&s, &m->metadata, "type", pb_items_of(&net, CAFFE2_NET_TYPE)));
    TRY(read_net(&s, &net));
    if (m->settings.weights_path)
        return caffe2_drop_unread_inputs(m, s.graph, err);
    if (s.graph->inputs.count < 2)
        return NNPROBE_OK;
    return model_format_property(
        m, &m->metadata, "weights", err,
        "any that an init net holds are listed as inputs; give it with --init");
}
