#include "converters/formats/chrome/file.h"

// Linux's ids stay below 2^22, so those that are made from these are no real ones.
#define NVTX_TRACKS (1ULL << 22)
#define IDS_OF_A_PROCESS (1ULL << 23)
#define CORRELATIONS_OF_A_PROCESS (1ULL << 41)

// Holistic Trace Analysis rounds fractional times inwards, which takes a microsecond from every kernel.
// Rounding each start and end to the nearest keeps both the totals and the order.
static int64_t microseconds(const struct tp_chrome_file *file, uint64_t time_ns)
{
    return tp_wall_ns(file->describer.process, time_ns + 500) / 1000;
}

static uint64_t group_of(const struct tp_chrome_file *file, struct tp_chrome_track track)
{
    return file->ordinal * IDS_OF_A_PROCESS +
           (track.lane == TP_CHROME_STREAM ? track.device : file->describer.process->header->pid);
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

static void write_name(struct tp_chrome_file *file, struct tp_chrome_track track, const char *what,
                       const char *name)
{
    begin_event(file, "M", track, what, file->describer.process->header->start_ns);
    tp_json_object(&file->json, "args");
    tp_json_string(&file->json, "name", name);
    tp_chrome_end_slice(file);
}

static char *track_name(struct tp_chrome_track track)
{
    if (track.lane == TP_CHROME_STEPS)
        return tp_strdup("steps");
    if (track.lane == TP_CHROME_STREAM)
        return tp_sprintf("stream %u", track.id);
    return tp_sprintf("thread %u%s", track.id, track.lane == TP_CHROME_NVTX ? " NVTX" : "");
}

static void name_track(struct tp_chrome_file *file, struct tp_chrome_track track)
{
    if (!tp_map_add(&file->named, &track, sizeof track))
        return;
    TP_FREED char *name = track_name(track);
    write_name(file, track, "thread_name", name);
    uint64_t group = group_of(file, track);
    if (!tp_map_add(&file->named, &group, sizeof group))
        return;
    TP_FREED char *gpu = tp_sprintf("GPU %u of ", track.device);
    TP_FREED char *title =
        tp_describe_process(file->describer.process->header, track.lane == TP_CHROME_STREAM ? gpu : "");
    write_name(file, track, "process_name", title);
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
    file->track = track;
    file->start_ns = start_ns;
}

void tp_chrome_correlate(struct tp_chrome_file *file, uint64_t correlation)
{
    if (!correlation)
        return;
    file->arrow = file->ordinal * CORRELATIONS_OF_A_PROCESS + correlation;
    tp_json_uint(&file->json, "correlation", file->arrow);
}

void tp_chrome_end_slice(struct tp_chrome_file *file)
{
    tp_json_end_object(&file->json);
    tp_json_end_object(&file->json);
    if (!file->arrow)
        return;
    bool is_head = file->track.lane == TP_CHROME_STREAM;
    begin_event(file, is_head ? "f" : "s", file->track, "ac2g", file->start_ns);
    tp_json_string(&file->json, "cat", "ac2g");
    tp_json_uint(&file->json, "id", file->arrow);
    if (is_head)
        tp_json_string(&file->json, "bp", "e");
    tp_json_end_object(&file->json);
    file->arrow = 0;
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
