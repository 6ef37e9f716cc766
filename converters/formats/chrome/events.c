#include "converters/formats/chrome/events.h"

// Linux's ids stay below 2^22, so those that are made from these are no real ones.
#define NVTX_TRACKS (1ULL << 22)
#define IDS_OF_A_PROCESS (1ULL << 23)
#define CORRELATIONS_OF_A_PROCESS (1ULL << 41)

// Holistic Trace Analysis rounds fractional times inwards, which takes a microsecond from every kernel.
// Rounding each start and end to the nearest keeps both the totals and the order.
static int64_t microseconds(const struct tp_chrome_file *file, uint64_t time_ns)
{
    return tp_wall_ns(file->process, time_ns + 500) / 1000;
}

static uint64_t group_of(const struct tp_chrome_file *file, struct tp_chrome_track track)
{
    return file->ordinal * IDS_OF_A_PROCESS +
           (track.lane == TP_CHROME_STREAM ? track.device : file->process->header->pid);
}

static void begin_event(struct tp_chrome_file *file, const char *phase, struct tp_chrome_track track,
                        const char *name, uint64_t time_ns)
{
    struct tp_json *json = &file->json;
    tp_buffer_text(json->out, json->after_value ? ",\n" : "\n");
    json->after_value = false;
    tp_json_object(json, NULL);
    tp_json_string(json, "ph", phase);
    tp_json_string(json, "name", name);
    tp_json_uint(json, "pid", group_of(file, track));
    tp_json_uint(json, "tid", track.id + (track.lane == TP_CHROME_NVTX ? NVTX_TRACKS : 0));
    tp_json_int(json, "ts", microseconds(file, time_ns));
}

// Frees name.
static void write_name(struct tp_chrome_file *file, struct tp_chrome_track track, const char *what,
                       char *name)
{
    begin_event(file, "M", track, what, file->process->header->start_ns);
    tp_json_object(&file->json, "args");
    tp_json_string(&file->json, "name", name);
    tp_chrome_end_slice(file);
    free(name);
}

static char *track_name(struct tp_chrome_track track)
{
    switch (track.lane) {
    case TP_CHROME_STREAM:
        return tp_sprintf("stream %u", track.id);
    case TP_CHROME_THREAD:
        return tp_sprintf("thread %u", track.id);
    case TP_CHROME_NVTX:
        return tp_sprintf("thread %u NVTX", track.id);
    case TP_CHROME_STEPS:
        break;
    }
    return tp_strdup("steps");
}

static void name_track(struct tp_chrome_file *file, struct tp_chrome_track track)
{
    if (!tp_map_add(&file->tracks, &track, sizeof track))
        return;
    write_name(file, track, "thread_name", track_name(track));
    uint64_t group = group_of(file, track);
    if (!tp_map_add(&file->groups, &group, sizeof group))
        return;
    const Tpagent__Header *header = file->process->header;
    struct tp_buffer name = {0};
    if (header->rank >= 0)
        tp_buffer_printf(&name, "rank %d: ", header->rank);
    if (track.lane == TP_CHROME_STREAM)
        tp_buffer_printf(&name, "GPU %u of ", track.device);
    tp_buffer_printf(&name, "%s on %s, pid %u", header->command, header->host, header->pid);
    write_name(file, track, "process_name", tp_buffer_take(&name));
}

static void write_devices(struct tp_json *json, const Tpagent__Header *header)
{
    tp_json_array(json, "deviceProperties");
    for (size_t i = 0; i < header->n_devices; i++) {
        const Tpagent__Device *device = header->devices[i];
        tp_json_object(json, NULL);
        tp_json_uint(json, "id", device->index);
        tp_json_string(json, "name", device->model);
        tp_json_uint(json, "totalGlobalMem", device->memory_bytes);
        tp_json_uint(json, "computeMajor", device->compute_capability / 10);
        tp_json_uint(json, "computeMinor", device->compute_capability % 10);
        tp_json_uint(json, "numSms", device->sm_count);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

struct tp_chrome_file tp_chrome_open(struct tp_buffer *out, const struct tp_process *process, bool has_rank)
{
    struct tp_chrome_file file = {.json = {.out = out}};
    struct tp_json *json = &file.json;
    tp_json_object(json, NULL);
    tp_json_uint(json, "schemaVersion", 1);
    if (has_rank) {
        // Holistic Trace Analysis finds the rank with a pattern that needs the blank.
        tp_buffer_printf(out, ",\"distributedInfo\":{\"rank\": %d", process->header->rank);
        if (process->header->world_size)
            tp_json_uint(json, "world_size", process->header->world_size);
        tp_json_end_object(json);
    }
    write_devices(json, process->header);
    tp_json_string(json, "displayTimeUnit", "ms");
    tp_json_uint(json, "baseTimeNanoseconds", 0);
    tp_json_array(json, "traceEvents");
    return file;
}

void tp_chrome_begin_process(struct tp_chrome_file *file, const struct tp_process *process)
{
    file->ordinal += file->process != NULL;
    file->process = process;
    file->last_ns = 0;
    tp_map_release(&file->tracks);
}

void tp_chrome_close(struct tp_chrome_file *file)
{
    tp_buffer_text(file->json.out, "\n]}\n");
    tp_map_release(&file->tracks);
    tp_map_release(&file->groups);
}

void tp_chrome_begin_slice(struct tp_chrome_file *file, struct tp_chrome_track track, const char *category,
                           const char *name, uint64_t start_ns, uint64_t duration_ns)
{
    uint64_t end_ns = start_ns + duration_ns;
    name_track(file, track);
    begin_event(file, "X", track, name, start_ns);
    tp_json_int(&file->json, "dur", microseconds(file, end_ns) - microseconds(file, start_ns));
    tp_json_string(&file->json, "cat", category);
    tp_json_object(&file->json, "args");
    file->last_ns = TP_MAX(file->last_ns, end_ns);
}

void tp_chrome_end_slice(struct tp_chrome_file *file)
{
    tp_json_end_object(&file->json);
    tp_json_end_object(&file->json);
}

static uint64_t unique_in_file(const struct tp_chrome_file *file, uint64_t correlation)
{
    return file->ordinal * CORRELATIONS_OF_A_PROCESS + correlation;
}

void tp_chrome_correlation(struct tp_chrome_file *file, uint64_t correlation)
{
    tp_json_uint(&file->json, "correlation", unique_in_file(file, correlation));
}

void tp_chrome_arrow(struct tp_chrome_file *file, struct tp_chrome_track track, uint64_t time_ns,
                     uint64_t correlation)
{
    bool is_head = track.lane == TP_CHROME_STREAM;
    begin_event(file, is_head ? "f" : "s", track, "ac2g", time_ns);
    tp_json_string(&file->json, "cat", "ac2g");
    tp_json_uint(&file->json, "id", unique_in_file(file, correlation));
    if (is_head)
        tp_json_string(&file->json, "bp", "e");
    tp_json_end_object(&file->json);
}

void tp_chrome_period(struct tp_chrome_file *file, const char *category, const char *name, uint64_t start_ns,
                      uint64_t duration_ns)
{
    struct tp_chrome_track track = {.lane = TP_CHROME_STEPS};
    name_track(file, track);
    for (int end = 0; end < 2; end++) {
        begin_event(file, end ? "e" : "b", track, name, start_ns + (end ? duration_ns : 0));
        tp_json_string(&file->json, "cat", category);
        tp_json_uint(&file->json, "id", start_ns);
        tp_json_end_object(&file->json);
    }
}
