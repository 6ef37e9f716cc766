// The `compilation` event: metadata, GPU statistics, IR and Python source.
#include "converters/formats/tritonparse/rank.h"
#include "converters/kernel/cubin.h"
#include "converters/knowledge/frames.h"
#include "converters/knowledge/triton.h"

enum {
    // tritonparse's own limit.
    MAX_IR_BYTES = 10 << 20,
    // Its tools use the keys as file names.
    LONGEST_KEY_STEM = 200,
    MAX_ARTIFACTS = 32,
};

struct event {
    struct tp_rank_export *rank;
    struct tp_json *json;
    struct tp_export settings;
    const struct tp_compilation *compilation;
    const char *symbol;
    // Each may be NULL.
    const Tpagent__Module *module;
    const Tpagent__TritonFacts *triton;
    // From the extensions of the compiled stages to their texts, or to NULL for those that are binary.
    struct tp_map artifacts;
    // The elements of an array that says why fields are absent.
    struct tp_json notes;
};

static void add_note(struct event *event, const char *note)
{
    tp_json_string(&event->notes, NULL, note);
}

// The parser takes what follows a key's first dot for its kind, and the viewer what precedes it for the name.
static char *artifact_key(const struct event *event, const char *extension)
{
    char *key = tp_sprintf("%.*s%s", LONGEST_KEY_STEM, event->compilation->name, extension);
    for (size_t i = 0; event->compilation->name[i] && i < LONGEST_KEY_STEM; i++)
        if (key[i] == '.' || key[i] == '/')
            key[i] = '_';
    return key;
}

// Writes its member of file_path, and takes the content for later.
static void add_artifact(struct event *event, const char *extension, const char *path, char *content)
{
    TP_FREED char *key = artifact_key(event, extension);
    tp_json_string(event->json, key, *path ? path : key);
    tp_map_put_text(&event->artifacts, extension)->value = content;
}

// Never empty: for an empty text, the parser opens the file's path on its own machine.
static char *ir_text(const struct event *event, const Tpagent__File *file)
{
    if (file->size > MAX_IR_BYTES)
        return tp_sprintf("<file too large: %" PRIu64 " bytes>", file->size);
    char *text = tp_blob_read(event->rank->process, file, NULL);
    if (text && *text)
        return text;
    const char *reason = *file->note ? file->note : "its content is missing from the trace";
    char *note = tp_sprintf("<error reading file: %s>", text ? "it is empty" : reason);
    free(text);
    return note;
}

static void add_sass(struct event *event, const char *cubin, size_t size)
{
    const char *nvdisasm = event->rank->shared->nvdisasm;
    char *sass = cubin && nvdisasm ? tp_cubin_sass(nvdisasm, cubin, size, event->symbol) : NULL;
    if (sass) {
        add_artifact(event, ".sass", "", sass);
    } else if (cubin && nvdisasm) {
        tp_warn("%s failed on the cubin of %s, which has no SASS", nvdisasm, event->compilation->name);
        add_note(event, "No SASS: nvdisasm failed.");
    } else if (cubin) {
        event->rank->shared->lacks_nvdisasm = true;
        add_note(event, "No SASS: nvdisasm was not found.");
    } else if (event->triton) {
        add_note(event, "No SASS: the trace has no cubin.");
    }
}

static void add_from_cubin(struct event *event)
{
    bool wants_ptx = !tp_map_get_text(&event->artifacts, ".ptx");
    bool wants_sass = event->settings.sass && !tp_map_get_text(&event->artifacts, ".sass");
    const Tpagent__File *file = event->module ? tp_module_file(event->module, ".cubin") : NULL;
    size_t size = 0;
    TP_FREED char *cubin =
        file && (wants_ptx || wants_sass) ? tp_blob_read(event->rank->process, file, &size) : NULL;
    if (wants_sass)
        add_sass(event, cubin, size);
    if (wants_ptx) {
        TP_FREED char *ptx = cubin ? tp_cubin_ptx(cubin, size) : NULL;
        bool fits = ptx && strlen(ptx) <= MAX_IR_BYTES;
        add_artifact(event, ".ptx", "", tp_strdup(fits ? ptx : "// No PTX was recorded for this kernel.\n"));
    }
}

static void write_artifacts(struct event *event)
{
    struct tp_map *artifacts = &event->artifacts;
    TP_JSON_OBJECT(event->json, "file_path") {
        for (size_t i = 0;
             event->module && i < event->module->n_files && artifacts->entries.count < MAX_ARTIFACTS; i++) {
            const Tpagent__File *file = event->module->files[i];
            const char *extension = strrchr(file->name, '.');
            if (!extension || !tp_map_add(artifacts, extension, strlen(extension)))
                continue;
            bool is_text = tp_equals_any(extension, TP_TRITON_TEXT_FILES);
            add_artifact(event, extension, file->path, is_text ? ir_text(event, file) : NULL);
        }
        add_from_cubin(event);
    }

    TP_JSON_OBJECT(event->json, "file_content")
        TP_EACH(artifact, artifacts->entries) {
            TP_FREED char *key = artifact_key(event, artifact->key);
            if (artifact->value)
                tp_json_string(event->json, key, artifact->value);
        }
    tp_map_free(artifacts, free);
}

static size_t count_newlines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

// The function's whole file, or NULL if it is not wanted or not at hand.
static char *whole_source(struct event *event, const Tpagent__File *file)
{
    if (!event->settings.full_source)
        return NULL;
    bool fits = !file || file->size <= (uint64_t)event->settings.max_source_size;
    char *text = file && fits ? tp_blob_read(event->rank->process, file, NULL) : NULL;
    if (!text) {
        const char *reason = file && *file->note ? file->note : "the trace lacks its file";
        TP_FREED char *note = tp_sprintf("The source is the function's alone: %s.",
                                         fits ? reason : "its file exceeds TRITON_MAX_SOURCE_SIZE");
        add_note(event, note);
    }
    return text;
}

static void write_python_source(struct event *event)
{
    const Tpagent__TritonFacts *triton = event->triton;
    if (!*triton->source)
        return;
    const Tpagent__File *file = triton->n_source_files ? triton->source_files[0] : NULL;
    TP_FREED char *whole = whole_source(event, file);
    uint64_t last_line =
        triton->source_line + count_newlines(triton->source) - tp_ends_with(triton->source, "\n");
    struct tp_json *json = event->json;
    TP_JSON_OBJECT(json, "python_source") {
        if (file)
            tp_json_string(json, "file_path", file->path);
        tp_json_uint(json, "start_line", whole ? 1 : triton->source_line);
        tp_json_uint(json, "end_line", whole ? count_newlines(whole) + 1 : last_line);
        tp_json_string(json, "code", whole ? whole : triton->source);
        if (whole) {
            tp_json_uint(json, "function_start_line", triton->source_line);
            tp_json_uint(json, "function_end_line", last_line);
        }
    }
}

static void write_source_files(struct event *event)
{
    TP_JSON_ARRAY(event->json, "source_files")
        for (size_t i = 0; i < event->triton->n_source_files; i++) {
            const Tpagent__File *file = event->triton->source_files[i];
            TP_FREED char *copy = tp_add_source(event->rank->shared, event->rank->process, file);
            // A library's helpers would repeat in nearly every kernel.
            bool is_shown = copy && i > 0 && !tp_frame_sign(TP_FRAME_KERNEL_LIBRARY, file->path, "") &&
                            file->size <= (uint64_t)event->settings.max_source_size;
            TP_FREED char *code = is_shown ? tp_blob_read(event->rank->process, file, NULL) : NULL;
            TP_JSON_OBJECT(event->json, NULL) {
                tp_json_string(event->json, "file_path", file->path);
                if (copy)
                    tp_json_string(event->json, "copy", copy);
                if (code)
                    tp_json_string(event->json, "code", code);
                if (*file->note)
                    tp_json_string(event->json, "note", file->note);
            }
        }
}

// Adds the note if there is a text, and it is no JSON object.
static bool is_object(struct event *event, const char *text, const char *note)
{
    json_auto_t *object = tp_parse_json_object(text);
    if (!object && *text)
        add_note(event, note);
    return object != NULL;
}

static void write_statistics(const struct event *event)
{
    const struct tp_compilation *compilation = event->compilation;
    const struct tp_stats *stats = &compilation->stats;
    struct tp_json *json = event->json;
    tp_json_uint(json, "gpu_count", stats->count);
    tp_json_uint(json, "gpu_total_ns", stats->total_ns);
    if (stats->count) {
        tp_json_uint(json, "gpu_median_ns", tp_stats_quantile(stats, 0.5));
        tp_json_uint(json, "gpu_p99_ns", tp_stats_quantile(stats, 0.99));
        tp_json_uint(json, "gpu_max_ns", stats->max_ns);
    }
    const struct tp_stats *trials = &compilation->trials;
    if (trials->count && !stats->count) {
        tp_json_null(json, "gpu_median_ns");
        tp_json_null(json, "gpu_p99_ns");
        tp_json_null(json, "gpu_max_ns");
    }
    if (trials->count) {
        tp_json_uint(json, "autotune_count", trials->count);
        tp_json_uint(json, "autotune_total_ns", trials->total_ns);
        tp_json_uint(json, "autotune_median_ns", tp_stats_quantile(trials, 0.5));
    }
    uint64_t launches = compilation->sample.launches;
    tp_json_uint(json, "gpu_untimed", launches - stats->count - trials->count);
    tp_json_uint(json, "launches_left_out",
                 event->rank->request->all ? 0 : launches - compilation->sample.chosen.count);
}

// The viewer shows only metadata, so it is where a reader can learn that the rank's figures are incomplete.
static void write_losses(const struct event *event)
{
    uint64_t dropped = 0;
    double coverage = 1;
    TP_EACH(process, event->rank->processes) {
        dropped += (*process)->losses.dropped;
        coverage = TP_MIN(coverage, tp_process_coverage(*process));
    }
    if (dropped)
        tp_json_uint(event->json, "trace_dropped_runs", dropped);
    if (coverage < 1)
        tp_json_double(event->json, "trace_coverage", coverage);
}

static void write_metadata(struct event *event)
{
    const Tpagent__TritonFacts *triton = event->triton;
    struct tp_json *json = event->json;
    TP_JSON_OBJECT(json, "metadata") {
        tp_json_raw(json, NULL, event->compilation->metadata.data, event->compilation->metadata.size);
        if (triton &&
            is_object(event, triton->source_facts_json, "The recorded specialisation is not valid JSON."))
            tp_json_members(json, triton->source_facts_json);
        if (triton && !event->compilation->has_metadata)
            add_note(event, "The trace lacks Triton's metadata.");
        event->rank->shared->incomplete_kernels +=
            triton && (triton->n_notes || !event->compilation->has_metadata);
        if (!triton)
            tp_json_string(json, "symbol", event->symbol);
        write_statistics(event);
        write_losses(event);
        if (event->notes.out->size || (triton && triton->n_notes))
            TP_JSON_ARRAY(json, "notes") {
                for (size_t i = 0; triton && i < triton->n_notes; i++)
                    tp_json_string(json, NULL, triton->notes[i]);
                tp_json_raw(json, NULL, event->notes.out->data, event->notes.out->size);
            }
    }
}

void tp_write_compilation(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                          const struct tp_module *module, const struct tp_execution *run)
{
    TP_SCOPED(tp_buffer) notes = {0};
    struct event event = {
        .rank = rank,
        .json = &rank->json,
        .settings = tp_tracer_settings(rank->request, rank->process),
        .compilation = compilation,
        .symbol = run ? run->geometry->facts->name : compilation->name,
        .module = module ? module->facts : NULL,
        .triton = module ? module->facts->triton : NULL,
        .notes = {.out = &notes},
    };
    uint64_t time_ns = run && run->timed ? run->start_ns : rank->process->header->start_ns;
    tp_begin_event(rank, "compilation", module && module->facts->load_ns ? module->facts->load_ns : time_ns);
    // A library's module holds many kernels, and whichever came first loaded it.
    tp_json_stack(event.json, "stack", event.triton ? module->python_stack : NULL);
    TP_JSON_OBJECT(event.json, "payload") {
        write_artifacts(&event);
        if (event.triton &&
            is_object(&event, event.triton->pt_info_json, "The recorded pt_info is not valid JSON.")) {
            TP_JSON_OBJECT(event.json, "pt_info")
                tp_json_members(event.json, event.triton->pt_info_json);
        }
        if (event.triton) {
            write_python_source(&event);
            write_source_files(&event);
        }
        write_metadata(&event);
    }
    tp_end_event(rank);
}
