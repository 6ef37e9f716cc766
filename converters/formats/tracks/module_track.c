// Kernels in a row that share a phase and the modules within it become one slice of each.
#include "converters/formats/tracks/tracks.h"

enum {
    MAX_WAITING_SLICES = 4096,
};

struct tp_module_slice {
    // The name of a phase or the path of a module, each of which has one address.
    const char *name;
    const char *class_name;
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t depth;
    bool inferred;
};

static void write_slices(struct tp_module_track *track)
{
    struct tp_tracks *tracks = track->tracks;
    TP_EACH(slice, track->slices) {
        struct tp_tracks_event *event = tp_tracks_add(tracks, track->track, "module", slice->name,
                                                      slice->start_ns, slice->end_ns - slice->start_ns);
        event->depth = slice->depth;
        if (slice->class_name[0])
            tp_tracks_label(tracks, "class", tp_tracks_value(tracks, slice->class_name));
        if (slice->inferred)
            tp_tracks_number(tracks, "inferred", 1);
    }
    track->slices.count = track->depth = 0;
}

// Outermost first. Returns how many.
static size_t list_scopes(const struct tp_key *key,
                          struct tp_module_slice scopes[static TP_MODULE_TRACK_DEPTH])
{
    size_t count = 0;
    if (key->phase != TP_PHASE_UNKNOWN)
        scopes[count++] =
            (struct tp_module_slice){.name = tp_model_phase_names[key->phase], .class_name = ""};
    for (const struct tp_call *module = key->module; module; module = module->caller)
        if (count + module->depth <= TP_MODULE_TRACK_DEPTH)
            scopes[count + module->depth - 1] =
                (struct tp_module_slice){.name = module->function, .class_name = module->file};
    return TP_MIN(count + (key->module ? key->module->depth : 0), (size_t)TP_MODULE_TRACK_DEPTH);
}

void tp_module_track_add(struct tp_module_track *track, const struct tp_execution *run,
                         struct tp_run_context context)
{
    struct tp_module_slice scopes[TP_MODULE_TRACK_DEPTH] = {0};
    size_t count = context.context ? list_scopes(&context.context->key, scopes) : 0;
    size_t shared = 0;
    while (shared < TP_MIN(count, track->depth) &&
           track->slices.items[track->open[shared]].name == scopes[shared].name)
        shared++;
    if (!shared || context.step != track->step || track->slices.count > MAX_WAITING_SLICES) {
        write_slices(track);
        shared = 0;
    }
    // A kernel may start before the one ahead of it has ended, but their modules must not overlap.
    uint64_t start_ns = TP_MAX(run->start_ns, track->end_ns);
    track->end_ns = TP_MAX(start_ns, run->start_ns + run->duration_ns);
    track->step = context.step;
    for (track->depth = shared; track->depth < count; track->depth++) {
        struct tp_module_slice slice = scopes[track->depth];
        slice.start_ns = start_ns;
        slice.depth = (uint32_t)track->depth;
        track->open[track->depth] = track->slices.count;
        TP_PUSH(track->slices, slice);
    }
    for (size_t i = 0; i < count; i++) {
        track->slices.items[track->open[i]].end_ns = track->end_ns;
        track->slices.items[track->open[i]].inferred |= context.context->key.inferred;
    }
}

void tp_module_track_close(struct tp_module_track *track)
{
    write_slices(track);
    free(track->slices.items);
}
