// A Perfetto track beside a stream, on which the phase and the modules of its kernels nest.
#pragma once

#include "converters/collect/run_context.h"
#include "converters/formats/tracks/tracks.h"

enum {
    TP_MODULE_TRACK_DEPTH = 16,
};

// Start from {tracks, track}.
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
