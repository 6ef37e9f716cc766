// A Perfetto track beside each stream, on which the phase and the modules of its kernels nest.
#pragma once

#include "converters/formats/tracks/exporter.h"

struct tp_module_track;

// It lasts until tp_close_module_tracks, which must come before the segment's end.
struct tp_module_track *tp_module_track_of(struct tp_exporter *exporter, uint32_t device, uint32_t stream);
void tp_module_track_add(struct tp_exporter *exporter, struct tp_module_track *track,
                         const struct tp_execution *run, struct tp_run_context context);
void tp_close_module_tracks(struct tp_exporter *exporter);
