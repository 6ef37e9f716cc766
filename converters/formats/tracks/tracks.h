// Writes Perfetto's track events. Events may come in any order and overlap in any way: Perfetto needs the
// slices of a track to nest, so those that do not go to further tracks. Tracks whose names would be
// equal are numbered, as in "NAME (2)".
#pragma once

#include "converters/util/buffer.h"

#include <stdbool.h>

struct tp_tracks;
struct tp_track_group;

enum {
    TP_TRACKS_ANNOTATIONS = 20,
};

enum tp_tracks_text {
    TP_TRACKS_CATEGORY,
    TP_TRACKS_NAME,
    TP_TRACKS_KEY,
    TP_TRACKS_VALUE,
    TP_TRACKS_TEXT_KINDS,
};

// key is the id of a text, and so is value unless is_number.
struct tp_tracks_annotation {
    uint32_t key;
    bool is_number;
    uint64_t value;
};

struct tp_tracks_event {
    struct tp_track_group *track;
    uint64_t start_ns;
    uint64_t duration_ns;
    bool instant;
    // Of slices that begin and end together, the one of least depth is outermost.
    uint32_t depth;
    uint32_t category;
    uint32_t name;
    // The arrows with ids from first_arrow on leave an instant, and end at a slice.
    uint64_t first_arrow;
    uint32_t arrow_count;
    uint32_t annotation_count;
    struct tp_tracks_annotation annotations[TP_TRACKS_ANNOTATIONS];
};

struct tp_tracks *tp_tracks_new(struct tp_buffer *out);
// Writes the events that are left.
void tp_tracks_free(struct tp_tracks *writer);

// Ends the life of all tracks; later ones belong to this process. It shows under another pid if this one is
// taken. suffix ends the names of its tracks.
void tp_tracks_begin_process(struct tp_tracks *writer, uint32_t pid, const char *name, const char *suffix);
// The process's track of that name. Without nesting, a slice within another is shown beside it, not below it.
struct tp_track_group *tp_tracks_find(struct tp_tracks *writer, const char *name, bool nesting);

// Ends the life of all text ids, and frees their memory. Call it before the first text.
void tp_tracks_forget_texts(struct tp_tracks *writer);
// The id of a text, never 0.
uint32_t tp_tracks_text(struct tp_tracks *writer, enum tp_tracks_text kind, const char *text);

void tp_tracks_add(struct tp_tracks *writer, const struct tp_tracks_event *event);
