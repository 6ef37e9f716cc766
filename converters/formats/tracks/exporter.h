// What the parts of the Perfetto export share. perfetto.c has the kernels and launches.
#pragma once

#include "converters/collect/run_context.h"
#include "converters/formats/context/kernel_names.h"
#include "converters/formats/tracks/tracks.h"

struct tp_exporter {
    const struct tp_trace *trace;
    struct tp_tracks *writer;
    struct tp_run_contexts *contexts;
    struct tp_kernel_names *kernel_names;
    const struct tp_process *process;
    bool last_segment;
    // The period without recording that is in force, if state is not STATE_RECORDING.
    Tpagent__State state;
    uint64_t state_since_ns;
    // The arrows so far of launches that were open when the previous segment, and this one, ended. By
    // correlation.
    struct tp_map carried_in;
    struct tp_map carried_out;
    // These last for a segment, as do the texts that slots hold.
    struct tp_names *names;
    struct tp_arena kept;
    struct tp_map module_tracks;
};

// In a site's slot. line and stack are 0 without a stack.
struct tp_site_texts {
    struct tp_track_group *track;
    uint32_t name;
    uint32_t line;
    uint32_t stack;
};

// Both free their text. A NULL text has id 0.
uint32_t tp_take_text(struct tp_exporter *exporter, enum tp_tracks_text kind, char *text);
struct tp_track_group *tp_take_track(struct tp_exporter *exporter, char *name, bool nesting);
const struct tp_site_texts *tp_site_texts_of(struct tp_exporter *exporter, struct tp_site *site);

struct tp_tracks_event tp_new_event(struct tp_exporter *exporter, const char *category, uint64_t start_ns,
                                    uint64_t duration_ns);
void tp_annotate_number(struct tp_exporter *exporter, struct tp_tracks_event *event, const char *key,
                        uint64_t value);
// Adds nothing for text 0.
void tp_annotate_text(struct tp_exporter *exporter, struct tp_tracks_event *event, const char *key,
                      uint32_t text);
