#include "analysis/run_model.h"

#include <math.h>

#include "analysis/trace.h"
#include "base/path.h"
#include "ops/direct.h"

typedef struct job {
    const model *model;
    const run_request *request;
    run_result *result;
    notebook notes;
    session *session;
    facts facts;
    samples *samples;
    thread_pool *pool;
    run *run;
    tensor *inputs;
    recording outputs;
    trace trace;
} job;

static void rank(preview *p, ranked_value entry)
{
    size_t place = p->top_count;
    p->top_count += place < TOP_LENGTH;
    for (; place > 0 && entry.value > p->top[place - 1].value; place--)
        if (place < TOP_LENGTH)
            p->top[place] = p->top[place - 1];
    if (place < TOP_LENGTH)
        p->top[place] = entry;
}

static void add_to_preview(void *context, const double *numbers, size_t count)
{
    preview *p = context;
    for (size_t i = 0; i < count; i++, p->seen++) {
        if (p->seen < PREVIEW_LENGTH)
            p->first[p->seen] = numbers[i];
        if (!isnan(numbers[i]))
            rank(p, (ranked_value){p->seen, numbers[i]});
    }
}

static nnprobe_status take_output(job *j, size_t position, size_t sample, tensor *t,
                                  nnprobe_error *err)
{
    value_id id = j->model->main->outputs.items[position];
    output_summary *summary = &j->result->outputs[position];
    const quantization *q = j->facts.values[id].quantization;
    TRY_AT(run_get(j->run, id, t, err), err, "%s", j->model->path);
    if (q && j->request->dequantizes) {
        tensor real;
        TRY(tensor_to_real(t, q, &real, err));
        tensor_replace(t, real);
    } else if (q && sample == 0) {
        TRY_ALLOC(summary->quantization = quantization_copy(j->notes.arena, q), err);
    }
    preview seen = {0};
    if (sample < WINNER_COUNT) {
        TRY(tensor_visit(t, add_to_preview, &seen, err));
        summary->winners[sample] = seen.top[0].index;
    }
    if (sample == 0) {
        summary->dtype = t->dtype;
        summary->shape = t->shape;
        summary->preview = seen;
    } else if (j->outputs.writer && !shape_equal(&t->shape, &summary->shape)) {
        return error_argument(
            err,
            "the output \"%s\" is %s, but %s in sample %zu, so the samples cannot "
            "be stacked; save them one at a time",
            summary->name, shape_format(&summary->shape).text, shape_format(&t->shape).text,
            sample);
    }
    TRY(statistics_add(&summary->statistics, t, err));
    return recording_put(&j->outputs, position, sample, t, NULL, err);
}

/* A size of 1 that nobody chose is the likely cause when such a run fails. */
static nnprobe_status explain_failure(const job *j, nnprobe_status status, nnprobe_error *err)
{
    const id_list *inputs = &j->model->main->inputs;
    bool has_guessed = samples_are_random(j->samples) && j->request->samples->shapes.count == 0;
    for (size_t i = 0; i < inputs->count && has_guessed; i++) {
        if (!shape_is_known(&j->facts.values[inputs->items[i]].shape)) {
            nnprobe_error cause = *err;
            const input_slot *slot = &samples_slots(j->samples)[i];
            error_format(err, "%s (\"%s\" was taken to be %s; see --shape)", cause.message,
                         slot->name, shape_format(&slot->shape).text);
            break;
        }
    }
    return error_wrap(err, status, "%s", j->model->path);
}

static nnprobe_status run_sample(job *j, size_t sample, nnprobe_error *err)
{
    const graph *g = j->model->main;
    run_reset(j->run);
    TRY(samples_next(j->samples, j->inputs, err));
    for (size_t i = 0; i < g->inputs.count; i++)
        run_set(j->run, g->inputs.items[i], &j->inputs[i]);
    tensors_release(j->inputs, g->inputs.count);
    TRY(trace_begin_sample(&j->trace, j->run, sample, err));
    nnprobe_status status = run_to_end(j->run, err);
    if (status != NNPROBE_OK)
        return explain_failure(j, status, err);
    for (size_t i = 0; i < g->outputs.count && status == NNPROBE_OK; i++) {
        tensor output = {0};
        status = take_output(j, i, sample, &output, err);
        tensor_release(&output);
    }
    return status;
}

static nnprobe_status prepare_model(job *j, nnprobe_error *err)
{
    if (j->model->dialect == DIALECT_NONE)
        return error_unsupported(err, "%s files can be inspected, but not run", j->model->format);
    if (j->model->main->outputs.count == 0)
        return error_unsupported(err, "it has no outputs, so there is nothing to run");
    TRY(session_create(j->model, &j->session, err));
    TRY(facts_infer(j->session, NULL, &j->facts, err));
    TRY(facts_require_runnable(&j->facts, err));
    TRY(thread_pool_create(j->request->threads, &j->pool, err));
    return run_create(j->session, j->pool, &j->run, err);
}

static bool is_same_target(arena *a, const char *first, const char *second)
{
    const char *folders[] = {path_folder(a, first), path_folder(a, second)};
    return strcmp(path_file_name(first), path_file_name(second)) == 0 && folders[0] && folders[1] &&
           path_is_same_file(folders[0], folders[1]);
}

static nnprobe_status prepare_files(job *j, nnprobe_error *err)
{
    const char *output_path = j->request->output_path, *trace_path = j->request->trace_path;
    if (output_path && trace_path && is_same_target(j->notes.arena, output_path, trace_path))
        return error_argument(err, "--output and --trace both name %s", trace_path);
    j->outputs = (recording){NULL, j->model, j->samples, &j->notes};
    j->trace = (trace){j->outputs, &j->facts, j->request->dequantizes};
    if (output_path)
        TRY(array_writer_create(output_path, NULL, &j->outputs.writer, err));
    const id_list *outputs = &j->model->main->outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        j->result->outputs[i].name = model_value(j->model, outputs->items[i])->name;
        TRY(recording_declare(&j->outputs, j->result->outputs[i].name, j->result->sample_count,
                              err));
    }
    return trace_path ? trace_start(&j->trace, trace_path, j->run, err) : NNPROBE_OK;
}

static nnprobe_status work(job *j, nnprobe_error *err)
{
    const graph *g = j->model->main;
    arena *a = j->notes.arena;
    run_result *result = j->result;
    input_slot *slots;
    TRY_AT(prepare_model(j, err), err, "%s", j->model->path);
    TRY(input_slots_of(&j->facts, a, &slots, err));
    TRY(samples_open(j->model, slots, g->inputs.count, j->request->samples, &j->samples, err));
    result->sample_count = samples_count(j->samples);
    result->is_random = samples_are_random(j->samples);
    TRY_ALLOC(result->outputs = ARENA_NEW(a, output_summary, g->outputs.count), err);
    TRY_ALLOC(j->inputs = ARENA_NEW(a, tensor, g->inputs.count), err);
    TRY(prepare_files(j, err));
    for (size_t sample = 0; sample < result->sample_count; sample++) {
        TRY(progress_report(j->request->progress, sample, result->sample_count, err));
        TRY(run_sample(j, sample, err));
    }
    TRY(progress_report(j->request->progress, result->sample_count, result->sample_count, err));
    const string_list *input_notes = samples_notes(j->samples);
    for (size_t i = 0; i < input_notes->count; i++)
        note(&j->notes, "%s", input_notes->items[i]);
    if (j->outputs.writer)
        TRY(array_writer_finish(j->outputs.writer, err));
    TRY(trace_finish(&j->trace, &result->traced_count, err));
    TRY_ALLOC(!j->notes.failed, err);
    result->notes = j->notes.sentences;
    return NNPROBE_OK;
}

nnprobe_status run_model(const model *m, const run_request *request, arena *a, run_result *out,
                         nnprobe_error *err)
{
    *out = (run_result){0};
    job j = {m, request, out, {a}};
    nnprobe_status status = work(&j, err);
    array_writer_destroy(j.outputs.writer);
    array_writer_destroy(j.trace.recording.writer);
    run_destroy(j.run);
    thread_pool_destroy(j.pool);
    samples_close(j.samples);
    facts_free(&j.facts);
    session_destroy(j.session);
    return status;
}
