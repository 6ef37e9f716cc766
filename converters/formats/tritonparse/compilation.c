// The `compilation` event: metadata, GPU statistics, IR and Python source.
#include "converters/formats/tritonparse/rank.h"
#include "converters/formats/tritonparse/settings.h"
#include "converters/kernel/cubin.h"
#include "converters/trace/blob.h"
#include "converters/trace/entry_json.h"
#include "converters/util/text.h"

#include <inttypes.h>

enum {
    // tritonparse's own limit.
    MAX_IR_BYTES = 10 << 20,
    // Its tools use the keys as file names.
    LONGEST_KEY_STEM = 200,
    MAX_ARTIFACTS = 32,
};

struct artifact {
    char *key;
    const char *path;
    // NULL for a file that is not text.
    char *content;
};

struct event {
    struct tp_rank_export *rank;
    struct tp_json *json;
    struct tp_tracer_settings settings;
    const struct tp_compilation *compilation;
    const char *symbol;
    // Each may be NULL.
    const Tpagent__Module *module;
    const Tpagent__TritonFacts *triton;
    TP_ARRAY(struct artifact) artifacts;
    // Why a field is absent.
    TP_ARRAY(char *) notes;
};

static bool has_artifact(const struct event *event, const char *extension)
{
    for (size_t i = 0; i < event->artifacts.count; i++)
        if (tp_ends_with(event->artifacts.items[i].key, extension))
            return true;
    return false;
}

// The parser takes what follows a key's first dot for its kind, and the viewer what precedes it for the name.
static void add_artifact(struct event *event, const char *extension, const char *path, char *content)
{
    char *key = tp_sprintf("%.*s%s", LONGEST_KEY_STEM, event->compilation->name, extension);
    for (size_t i = 0; event->compilation->name[i] && i < LONGEST_KEY_STEM; i++)
        if (key[i] == '.' || key[i] == '/')
            key[i] = '_';
    TP_PUSH(event->artifacts, (struct artifact){key, path, content});
}

static bool is_text(const char *extension)
{
    static const char *const extensions[] = {".ttir", ".ttgir", ".llir", ".ptx", ".json", ".sass"};
    for (size_t i = 0; i < TP_COUNT(extensions); i++)
        if (strcmp(extension, extensions[i]) == 0)
            return true;
    return false;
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
    const char *nvdisasm = event->rank->nvdisasm;
    char *sass = cubin && nvdisasm ? tp_cubin_sass(nvdisasm, cubin, size, event->symbol) : NULL;
    if (sass) {
        add_artifact(event, ".sass", "", sass);
    } else if (cubin && nvdisasm) {
        tp_warn("%s failed on the cubin of %s, which has no SASS", nvdisasm, event->compilation->name);
        TP_PUSH(event->notes, tp_strdup("No SASS: nvdisasm failed."));
    } else if (cubin || event->triton) {
        event->rank->lacks_nvdisasm |= cubin != NULL;
        TP_PUSH(event->notes,
                tp_strdup(cubin ? "No SASS: nvdisasm was not found." : "No SASS: the trace has no cubin."));
    }
}

static void add_from_cubin(struct event *event)
{
    bool wants_ptx = !has_artifact(event, ".ptx");
    bool wants_sass = event->settings.sass && !has_artifact(event, ".sass");
    const Tpagent__File *file = event->module ? tp_module_file(event->module, ".cubin") : NULL;
    size_t size = 0;
    char *cubin = file && (wants_ptx || wants_sass) ? tp_blob_read(event->rank->process, file, &size) : NULL;
    if (wants_sass)
        add_sass(event, cubin, size);
    if (wants_ptx) {
        char *ptx = cubin ? tp_cubin_ptx(cubin, size) : NULL;
        if (!ptx || strlen(ptx) > MAX_IR_BYTES) {
            free(ptx);
            ptx = tp_strdup("// No PTX was recorded for this kernel.\n");
        }
        add_artifact(event, ".ptx", "", ptx);
    }
    free(cubin);
}

static void gather_artifacts(struct event *event)
{
    for (size_t i = 0; event->module && i < event->module->n_files && event->artifacts.count < MAX_ARTIFACTS;
         i++) {
        const Tpagent__File *file = event->module->files[i];
        const char *extension = strrchr(file->name, '.');
        if (extension && !has_artifact(event, extension))
            add_artifact(event, extension, file->path, is_text(extension) ? ir_text(event, file) : NULL);
    }
    add_from_cubin(event);
}

static void write_artifacts(struct event *event)
{
    tp_json_object(event->json, "file_path");
    for (size_t i = 0; i < event->artifacts.count; i++) {
        const struct artifact *artifact = &event->artifacts.items[i];
        tp_json_string(event->json, artifact->key, *artifact->path ? artifact->path : artifact->key);
    }
    tp_json_end_object(event->json);
    tp_json_object(event->json, "file_content");
    for (size_t i = 0; i < event->artifacts.count; i++) {
        struct artifact *artifact = &event->artifacts.items[i];
        if (artifact->content)
            tp_json_string(event->json, artifact->key, artifact->content);
        free(artifact->key);
        free(artifact->content);
    }
    tp_json_end_object(event->json);
    free(event->artifacts.items);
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
    bool fits = !file || file->size <= event->settings.max_source_size;
    char *text = file && fits ? tp_blob_read(event->rank->process, file, NULL) : NULL;
    if (!text) {
        const char *reason = file && *file->note ? file->note : "the trace lacks its file";
        TP_PUSH(event->notes, tp_sprintf("The source is the function's alone: %s.",
                                         fits ? reason : "its file exceeds TRITON_MAX_SOURCE_SIZE"));
    }
    return text;
}

static void write_python_source(struct event *event)
{
    const Tpagent__TritonFacts *triton = event->triton;
    if (!*triton->source)
        return;
    const Tpagent__File *file = triton->n_source_files ? triton->source_files[0] : NULL;
    char *whole = whole_source(event, file);
    uint64_t last_line =
        triton->source_line + count_newlines(triton->source) - tp_ends_with(triton->source, "\n");
    struct tp_json *json = event->json;
    tp_json_object(json, "python_source");
    if (file)
        tp_json_string(json, "file_path", file->path);
    tp_json_uint(json, "start_line", whole ? 1 : triton->source_line);
    tp_json_uint(json, "end_line", whole ? count_newlines(whole) + 1 : last_line);
    tp_json_string(json, "code", whole ? whole : triton->source);
    if (whole) {
        tp_json_uint(json, "function_start_line", triton->source_line);
        tp_json_uint(json, "function_end_line", last_line);
    }
    tp_json_end_object(json);
    free(whole);
}

// Triton's and Inductor's own helpers would repeat in nearly every kernel.
static bool is_library_source(const char *path)
{
    return strstr(path, "/triton/language/") || strstr(path, "/torch/_inductor/");
}

static void write_source_files(struct event *event)
{
    tp_json_array(event->json, "source_files");
    for (size_t i = 0; i < event->triton->n_source_files; i++) {
        const Tpagent__File *file = event->triton->source_files[i];
        char *copy = tp_export_folder_add_source(event->rank->folder, event->rank->process, file);
        bool is_shown =
            copy && i > 0 && !is_library_source(file->path) && file->size <= event->settings.max_source_size;
        char *code = is_shown ? tp_blob_read(event->rank->process, file, NULL) : NULL;
        tp_json_object(event->json, NULL);
        tp_json_string(event->json, "file_path", file->path);
        if (copy)
            tp_json_string(event->json, "copy", copy);
        if (code)
            tp_json_string(event->json, "code", code);
        if (*file->note)
            tp_json_string(event->json, "note", file->note);
        tp_json_end_object(event->json);
        free(code);
        free(copy);
    }
    tp_json_end_array(event->json);
}

// Copies the members of a JSON object from the trace: into an object of their own, unless key is NULL.
static void write_recorded_object(struct event *event, const char *key, const char *text, const char *what)
{
    json_t *object = tp_parse_json_object(text);
    if (object && key)
        tp_json_object(event->json, key);
    if (object)
        tp_json_members(event->json, text);
    if (object && key)
        tp_json_end_object(event->json);
    if (!object && *text)
        TP_PUSH(event->notes, tp_sprintf("The recorded %s is not valid JSON.", what));
    json_decref(object);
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
                 event->rank->options->all ? 0 : launches - compilation->sample.chosen.count);
}

// The viewer shows only metadata, so it is where a reader can learn that the rank's figures are incomplete.
static void write_losses(const struct event *event)
{
    uint64_t dropped = 0;
    double coverage = 1;
    for (size_t i = 0; i < event->rank->processes.count; i++) {
        const struct tp_process *process = event->rank->processes.items[i];
        dropped += process->losses.dropped;
        coverage = TP_MIN(coverage, tp_process_coverage(process));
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
    tp_json_object(json, "metadata");
    tp_json_raw(json, NULL, event->compilation->metadata, event->compilation->metadata_size);
    if (triton)
        write_recorded_object(event, NULL, triton->source_facts_json, "specialisation");
    if (triton && !event->compilation->has_metadata)
        TP_PUSH(event->notes, tp_strdup("The trace lacks Triton's metadata."));
    event->rank->incomplete_kernels += triton && (triton->n_notes || !event->compilation->has_metadata);
    if (!triton)
        tp_json_string(json, "symbol", event->symbol);
    write_statistics(event);
    write_losses(event);
    if (event->notes.count || (triton && triton->n_notes)) {
        tp_json_array(json, "notes");
        for (size_t i = 0; triton && i < triton->n_notes; i++)
            tp_json_string(json, NULL, triton->notes[i]);
        for (size_t i = 0; i < event->notes.count; i++) {
            tp_json_string(json, NULL, event->notes.items[i]);
            free(event->notes.items[i]);
        }
        tp_json_end_array(json);
    }
    free(event->notes.items);
    tp_json_end_object(json);
}

void tp_write_compilation(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                          const struct tp_module *module, const struct tp_execution *run)
{
    struct event event = {
        .rank = rank,
        .json = &rank->json,
        .settings = tp_tracer_settings(rank->options, rank->process),
        .compilation = compilation,
        .symbol = run ? run->geometry->facts->name : compilation->name,
        .module = module ? module->facts : NULL,
        .triton = module ? module->facts->triton : NULL,
    };
    uint64_t time_ns = run && run->timed ? run->start_ns : rank->process->header->start_ns;
    tp_begin_event(rank, "compilation", module && module->facts->load_ns ? module->facts->load_ns : time_ns);
    // A library's module holds many kernels, and whichever came first loaded it.
    tp_json_stack(event.json, "stack", event.triton ? module->python_stack : NULL);
    tp_json_object(event.json, "payload");
    gather_artifacts(&event);
    write_artifacts(&event);
    if (event.triton) {
        write_recorded_object(&event, "pt_info", event.triton->pt_info_json, "pt_info");
        write_python_source(&event);
        write_source_files(&event);
    }
    write_metadata(&event);
    tp_json_end_object(event.json);
    tp_json_end_object(event.json);
    tp_json_end_line(event.json);
}
