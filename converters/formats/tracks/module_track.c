#include "converters/formats/tracks/module_track.h"

enum {
    MAX_DEPTH = 16,
    MAX_WAITING_SLICES = 4096,
};

struct slice {
    // The name of a phase or the path of a module, each of which has one address.
    const char *name;
    const char *class_name;
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t depth;
    bool inferred;
};

struct tp_module_track {
    uint32_t device;
    uint32_t stream;
    const struct tp_step *step;
    uint64_t end_ns;
    // Those within the outermost open slice wait for it to close, since it must be written before them.
    TP_ARRAY(struct slice) slices;
    size_t open[MAX_DEPTH];
    size_t depth;
};

struct tp_module_track *tp_module_track_of(struct tp_exporter *exporter, uint32_t device, uint32_t stream)
{
    const uint32_t key[] = {device, stream};
    struct tp_map_entry *entry = tp_map_put(&exporter->module_tracks, key, sizeof key);
    if (!entry->value)
        entry->value = tp_memdup(&(struct tp_module_track){.device = device, .stream = stream},
                                 sizeof(struct tp_module_track));
    return entry->value;
}

static void write_slices(struct tp_exporter *exporter, struct tp_module_track *track)
{
    if (!track->slices.count)
        return;
    struct tp_track_group *group =
        tp_take_track(exporter, tp_sprintf("GPU %u stream %u modules", track->device, track->stream), true);
    for (const struct slice *slice = track->slices.items; slice < track->slices.items + track->slices.count;
         slice++) {
        struct tp_tracks_event event =
            tp_new_event(exporter, "module", slice->start_ns, slice->end_ns - slice->start_ns);
        event.track = group;
        event.name = tp_tracks_text(exporter->writer, TP_TRACKS_NAME, slice->name);
        event.depth = slice->depth;
        if (slice->class_name[0])
            tp_annotate_text(exporter, &event, "class",
                             tp_tracks_text(exporter->writer, TP_TRACKS_VALUE, slice->class_name));
        if (slice->inferred)
            tp_annotate_number(exporter, &event, "inferred", 1);
        tp_tracks_add(exporter->writer, &event);
    }
    track->slices.count = track->depth = 0;
}

// Outermost first. Returns how many.
static size_t list_scopes(const struct tp_key *key, struct slice scopes[static MAX_DEPTH])
{
    size_t count = 0;
    if (key->phase != TP_PHASE_UNKNOWN)
        scopes[count++] = (struct slice){.name = tp_model_phase_names[key->phase], .class_name = ""};
    for (const struct tp_call *module = key->module; module; module = module->caller)
        if (count + module->depth <= MAX_DEPTH)
            scopes[count + module->depth - 1] =
                (struct slice){.name = module->function, .class_name = module->file};
    return TP_MIN(count + (key->module ? key->module->depth : 0), (size_t)MAX_DEPTH);
}

void tp_module_track_add(struct tp_exporter *exporter, struct tp_module_track *track,
                         const struct tp_execution *run, struct tp_run_context context)
{
    struct slice scopes[MAX_DEPTH] = {0};
    size_t count = context.context ? list_scopes(&context.context->key, scopes) : 0;
    size_t shared = 0;
    while (shared < TP_MIN(count, track->depth) &&
           track->slices.items[track->open[shared]].name == scopes[shared].name)
        shared++;
    if (!shared || context.step != track->step || track->slices.count > MAX_WAITING_SLICES) {
        write_slices(exporter, track);
        shared = 0;
    }
    // A kernel may start before the one ahead of it has ended, but their modules must not overlap.
    uint64_t start_ns = TP_MAX(run->start_ns, track->end_ns);
    track->end_ns = TP_MAX(start_ns, run->start_ns + run->duration_ns);
    track->step = context.step;
    for (track->depth = shared; track->depth < count; track->depth++) {
        struct slice slice = scopes[track->depth];
        slice.start_ns = start_ns;
        slice.depth = (uint32_t)track->depth;
        track->open[track->depth] = track->slices.count;
        TP_PUSH(track->slices, slice);
    }
    for (size_t i = 0; i < count; i++) {
        track->slices.items[track->open[i]].end_ns = track->end_ns;
        track->slices.items[track->open[i]].inferred |= context.context->inferred;
    }
}

void tp_close_module_tracks(struct tp_exporter *exporter)
{
    for (size_t i = 0; i < exporter->module_tracks.entries.count; i++) {
        struct tp_module_track *track = exporter->module_tracks.entries.items[i].value;
        write_slices(exporter, track);
        free(track->slices.items);
    }
    tp_map_free(&exporter->module_tracks, free);
}
