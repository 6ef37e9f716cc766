// Writes Perfetto's track events. Events may come in any order and overlap in any way: Perfetto needs the
// slices of a track to nest, so those that do not go to further lanes. Lanes whose names would be equal are
// numbered, as in "NAME (2)". Times are given as the trace has them.
#pragma once

#include "converters/collect/run_context.h"

struct tp_tracks_event {
    struct tp_track *track;
    uint64_t start_ns;
    uint64_t duration_ns;
    bool instant;
    // Of slices that begin and end together, the one of least depth is outermost.
    uint32_t depth;
    // Ids of texts.
    uint32_t category;
    uint32_t name;
    // The arrows with ids from first_arrow on leave an instant, and end at a slice.
    uint64_t first_arrow;
    uint32_t arrow_count;
    // Among those of its batch.
    uint32_t first_annotation;
    uint32_t annotation_count;
};

// Start from {out}.
struct tp_tracks {
    struct tp_buffer *out;
    uint32_t sequences;
    uint64_t last_track_id;
    struct tp_map pids;
    int32_t renumbered;
    // From each name to how many lanes have it.
    struct tp_map name_uses;
    // Those of the sequence: categories, names, keys and values.
    struct tp_map texts[4];
    TP_ARRAY(struct tp_tracks_event) batch;
    TP_ARRAY(struct tp_tracks_annotation) annotations;
    TP_ARRAY(uint64_t) arrows;

    const struct tp_process *process;
    uint64_t process_track_id;
    // Ends the names of its lanes.
    char *suffix;
    struct tp_map tracks;
};

// Writes the events that are left.
void tp_tracks_release(struct tp_tracks *tracks);

// Ends the life of all tracks; later ones belong to this process.
void tp_tracks_begin_process(struct tp_tracks *tracks, const struct tp_process *process, bool is_alone);
// The process's track of that name. Without nesting, a slice within another is shown beside it, not below it.
TP_PRINTF(3) struct tp_track *tp_tracks_find(struct tp_tracks *tracks, bool nesting, const char *format, ...);

// Ends the life of all text ids, and frees their memory. Call it before the first text.
void tp_tracks_begin_sequence(struct tp_tracks *tracks);
// The id of an event's name, or of an annotation's value. Only NULL has id 0.
uint32_t tp_tracks_name(struct tp_tracks *tracks, const char *text);
uint32_t tp_tracks_value(struct tp_tracks *tracks, const char *text);

// The caller may change the event until it adds the next. With a NULL name, it sets the id of one.
struct tp_tracks_event *tp_tracks_add(struct tp_tracks *tracks, struct tp_track *track, const char *category,
                                      const char *name, uint64_t start_ns, uint64_t duration_ns);
// These annotate the latest event. A value of 0 adds no label.
void tp_tracks_number(struct tp_tracks *tracks, const char *key, uint64_t number);
void tp_tracks_label(struct tp_tracks *tracks, const char *key, uint32_t value);

enum {
    TP_MODULE_TRACK_DEPTH = 16,
};

// A track beside a stream, on which the phase and the modules of its kernels nest. Start from {tracks,
// track}.
struct tp_module_track {
    struct tp_tracks *tracks;
    struct tp_track *track;
    const struct tp_step *step;
    uint64_t end_ns;
    // Those within the outermost open slice wait for it to close, since it must be written before them.
    TP_ARRAY(struct tp_module_slice) slices;
    size_t open[TP_MODULE_TRACK_DEPTH];
    size_t depth;
};

void tp_module_track_add(struct tp_module_track *track, const struct tp_execution *run,
                         struct tp_run_context context);
// Writes the slices that wait, and releases the track. Call it before the segment ends.
void tp_module_track_close(struct tp_module_track *track);
