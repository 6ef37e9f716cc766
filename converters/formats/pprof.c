// A pprof profile of GPU time by stack, labelled with host, rank, NVTX range, phase, module and operator.
#include "converters/formats/format.h"
#include "converters/formats/schemas/pack.h"
#include "converters/formats/schemas/pprof.pb-c.h"
#include "converters/formats/stacks/samples.h"
#include "converters/util/map.h"
#include "converters/util/output.h"
#include "converters/util/text.h"

#include <stdio.h>

enum {
    MAX_INTERNED = 1 << 18,
    MAPPING_ID = 1,
    MAX_LABELS = 7,
};

// The entries of one kind that have been written. pprof allows repeats, so a full table is simply emptied.
struct id_table {
    struct tp_map ids;
    uint64_t last_id;
};

struct profile {
    struct tp_buffer *out;
    bool estimated;
    struct id_table strings;
    struct id_table functions;
    struct id_table locations;
};

// True if the key is new, and its entry has yet to be written.
static bool assign_id(struct id_table *table, const void *key, size_t size, uint64_t *id)
{
    if (table->ids.entries.count >= MAX_INTERNED)
        tp_map_release(&table->ids);
    struct tp_map_entry *entry = tp_map_put(&table->ids, key, size);
    bool is_new = !entry->value;
    if (is_new)
        entry->value = (void *)(uintptr_t)++table->last_id;
    *id = (uintptr_t)entry->value;
    return is_new;
}

// Writes a Profile that holds one entry in the repeated field.
#define WRITE_ENTRY(profile, field, entry)                                                                   \
    do {                                                                                                     \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                          \
        __typeof__(*part.field) entries[] = {entry};                                                         \
        part.n_##field = 1;                                                                                  \
        part.field = entries;                                                                                \
        tp_buffer_message((profile)->out, &part.base);                                                       \
    } while (0)

static int64_t string_index(struct profile *profile, const char *text)
{
    uint64_t id = 0;
    if (text[0] && assign_id(&profile->strings, text, strlen(text), &id)) {
        char *printable = tp_terminal_text(text);
        WRITE_ENTRY(profile, strings, printable);
        free(printable);
    }
    return (int64_t)id;
}

static uint64_t function_id(struct profile *profile, const struct tp_call *call)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    char *unnamed = call->function[0] ? NULL : tp_sprintf("? (%s)", tp_base_name(call->file));
    function.name = string_index(profile, unnamed ? unnamed : call->function);
    function.file = string_index(profile, call->file);
    free(unnamed);
    const int64_t key[] = {function.name, function.file};
    if (assign_id(&profile->functions, key, sizeof key, &function.id))
        WRITE_ENTRY(profile, functions, &function);
    return function.id;
}

static uint64_t location_id(struct profile *profile, const struct tp_call *call)
{
    Pprof__Line line = PPROF__LINE__INIT;
    line.function = function_id(profile, call);
    line.line = call->line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.mapping = MAPPING_ID;
    location.line = &line;
    const uint64_t key[] = {line.function, call->line};
    if (assign_id(&profile->locations, key, sizeof key, &location.id))
        WRITE_ENTRY(profile, locations, &location);
    return location.id;
}

static void add_label(struct profile *profile, Pprof__Sample *sample, const char *key, const char *text)
{
    if (!text || !text[0])
        return;
    Pprof__Label *label = sample->labels[sample->n_labels++];
    pprof__label__init(label);
    label->key = string_index(profile, key);
    label->text = string_index(profile, text);
}

static void write_sample(void *context, const struct tp_stack_sample *from)
{
    struct profile *profile = context;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    int64_t values[] = {(int64_t)from->runs, (int64_t)from->time_ns, (int64_t)tp_sample_estimate_ns(from)};
    sample.values = values;
    sample.n_values = profile->estimated ? 3 : 2;
    sample.locations = tp_alloc(from->stack->depth, sizeof *sample.locations);
    for (const struct tp_call *call = from->stack; call; call = call->caller)
        sample.locations[sample.n_locations++] = location_id(profile, call);

    const Tpagent__Header *header = from->process->header;
    Pprof__Label labels[MAX_LABELS];
    Pprof__Label *pointers[MAX_LABELS];
    for (size_t i = 0; i < MAX_LABELS; i++)
        pointers[i] = &labels[i];
    sample.labels = pointers;
    char rank[16] = "";
    if (header->rank >= 0)
        snprintf(rank, sizeof rank, "%d", header->rank);
    add_label(profile, &sample, "host", header->host);
    add_label(profile, &sample, "rank", rank);
    add_label(profile, &sample, "nvtx", from->range);
    add_label(profile, &sample, "phase", from->phase);
    add_label(profile, &sample, "module", from->module);
    add_label(profile, &sample, "operator", from->operator_name);
    add_label(profile, &sample, "inferred", from->inferred ? "true" : NULL);

    WRITE_ENTRY(profile, samples, &sample);
    free(sample.locations);
}

static int64_t write_sample_type(struct profile *profile, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = string_index(profile, name);
    type.unit = string_index(profile, unit);
    WRITE_ENTRY(profile, sample_types, &type);
    return type.type;
}

static void write_preamble(struct profile *profile, const struct tp_trace *trace)
{
    WRITE_ENTRY(profile, strings, (char *)protobuf_c_empty_string);
    Pprof__Profile whole = PPROF__PROFILE__INIT;
    write_sample_type(profile, "runs", "count");
    whole.default_sample_type = write_sample_type(profile, "gpu_time", "nanoseconds");
    if (profile->estimated)
        whole.default_sample_type = write_sample_type(profile, "estimated_gpu_time", "nanoseconds");
    if (trace->runs.count == 1) {
        whole.time_ns = trace->runs.items[0]->start_ns;
        whole.duration_ns = (int64_t)((uint64_t)trace->runs.items[0]->end_ns - (uint64_t)whole.time_ns);
    }
    tp_buffer_message(profile->out, &whole.base);

    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;
    WRITE_ENTRY(profile, mappings, &mapping);
}

static int export_pprof(struct tp_trace *trace, const struct tp_export_options *options)
{
    // The format is always compressed.
    struct tp_output *output = tp_output_open(options->output, TP_OUTPUT_GZIP);
    if (!output)
        return TP_EXIT_FAILED;
    struct profile profile = {.out = tp_output_buffer(output), .estimated = tp_trace_has_budget(trace)};
    write_preamble(&profile, trace);
    tp_collect_stack_samples(trace, true, write_sample, &profile);
    tp_map_release(&profile.strings.ids);
    tp_map_release(&profile.functions.ids);
    tp_map_release(&profile.locations.ids);
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}

const struct tp_format tp_format_pprof = {export_pprof};
