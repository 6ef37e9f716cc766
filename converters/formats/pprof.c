// A pprof profile of GPU time by stack, labelled with host, rank, kind of step, NVTX range, phase, module and
// operator.
#include "converters/formats/schemas/pprof.pb-c.h"
#include "converters/formats/stacks/samples.h"
#include "converters/knowledge/owners.h"

enum {
    MAX_INTERNED = 1 << 18,
    MAPPING_ID = 1,
};

// The entries of one kind that have been written. pprof allows repeats, so a full table is simply emptied.
struct id_table {
    struct tp_map ids;
    uint64_t last_id;
};

struct profile {
    // First, so that write_sample can find its profile.
    struct tp_sample_writer writer;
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

// Fills in the part's base.
static void write_part(struct profile *profile, Pprof__Profile part)
{
    part.base.descriptor = &pprof__profile__descriptor;
    tp_buffer_message(profile->writer.out, &part.base);
}

static int64_t string_index(struct profile *profile, const char *text)
{
    uint64_t id = 0;
    if (text[0] && assign_id(&profile->strings, text, strlen(text), &id)) {
        TP_FREED char *printable = tp_terminal_text(text);
        write_part(profile, (Pprof__Profile){.strings = &printable, .n_strings = 1});
    }
    return (int64_t)id;
}

static uint64_t function_id(struct profile *profile, const struct tp_call *call)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    TP_FREED char *unnamed = call->function[0] ? NULL : tp_sprintf("? (%s)", tp_base_name(call->file));
    function.name = string_index(profile, unnamed ? unnamed : call->function);
    function.file = string_index(profile, call->file);
    const int64_t key[] = {function.name, function.file};
    if (assign_id(&profile->functions, key, sizeof key, &function.id))
        write_part(profile, (Pprof__Profile){.function = &function});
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
        write_part(profile, (Pprof__Profile){.location = &location});
    return location.id;
}

static void write_sample(struct tp_sample_writer *writer, const struct tp_row *row)
{
    struct profile *profile = (struct profile *)writer;
    const struct tp_key *key = &row->key;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.values = (int64_t[]){row->stats.count, row->stats.total_ns, tp_whole(row->sum.ns)};
    sample.n_values = writer->estimated ? 3 : 2;
    TP_FREED uint64_t *locations = tp_alloc(key->stack->depth, sizeof *locations);
    for (const struct tp_call *call = key->stack; call; call = call->caller)
        locations[sample.n_locations++] = location_id(profile, tp_shown_call(call));
    sample.locations = locations;

    const Tpagent__Header *header = writer->process->header;
    TP_FREED char *rank = header->rank >= 0 ? tp_sprintf("%d", header->rank) : NULL;
    const struct tp_fact texts[] = {
        {"host", header->host},        {"rank", rank},
        {"step_kind", key->step_kind}, {"nvtx", key->scope},
        {"phase", tp_phase_name(key)}, {"module", tp_module_name(key)},
        {"operator", key->op},         {"inferred", key->inferred ? "true" : NULL},
    };
    Pprof__Label labels[TP_COUNT(texts)];
    Pprof__Label *pointers[TP_COUNT(texts)];
    sample.labels = pointers;
    for (size_t i = 0; i < TP_COUNT(texts); i++) {
        if (!texts[i].value || !texts[i].value[0])
            continue;
        pprof__label__init(&labels[i]);
        labels[i].key = string_index(profile, texts[i].name);
        labels[i].text = string_index(profile, texts[i].value);
        sample.labels[sample.n_labels++] = &labels[i];
    }
    write_part(profile, (Pprof__Profile){.sample = &sample});
}

static int64_t write_sample_type(struct profile *profile, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = string_index(profile, name);
    type.unit = string_index(profile, unit);
    write_part(profile, (Pprof__Profile){.sample_type = &type});
    return type.type;
}

static void write_preamble(struct profile *profile, const struct tp_trace *trace)
{
    write_part(profile, (Pprof__Profile){.strings = (char *[]){""}, .n_strings = 1});
    Pprof__Profile whole = PPROF__PROFILE__INIT;
    write_sample_type(profile, "runs", "count");
    whole.default_sample_type = write_sample_type(profile, "gpu_time", "nanoseconds");
    if (profile->writer.estimated)
        whole.default_sample_type = write_sample_type(profile, "estimated_gpu_time", "nanoseconds");
    if (trace->runs.count == 1) {
        whole.time_ns = trace->runs.items[0]->start_ns;
        whole.duration_ns = (int64_t)((uint64_t)trace->runs.items[0]->end_ns - (uint64_t)whole.time_ns);
    }
    write_part(profile, whole);

    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;
    write_part(profile, (Pprof__Profile){.mapping = &mapping});
}

static void write_pprof(const struct tp_export *request)
{
    struct profile profile = {.writer = {write_sample, tp_output_buffer(request->file),
                                         tp_trace_has_windows(request->trace), .with_labels = true}};
    write_preamble(&profile, request->trace);
    tp_write_stack_samples(request->trace, &profile.writer);
    tp_map_release(&profile.strings.ids);
    tp_map_release(&profile.functions.ids);
    tp_map_release(&profile.locations.ids);
}

const struct tp_format tp_format_pprof = {.write = write_pprof, .is_always_compressed = true};
