// One file of Trace Event JSON, in the layout of torch.profiler. file.c joins its processes, calls.c has the
// host's side, and events.c spells the events. Times are given as the trace has them. One thread at a time.
#pragma once

#include "converters/formats/context/describe.h"
#include "converters/formats/format.h"
#include "converters/util/json.h"

// It has no padding, so its bytes can be a map's key.
struct tp_chrome_track {
    enum {
        TP_CHROME_STREAM,
        TP_CHROME_THREAD,
        // A thread's ranges need not nest with its operators, so they have a track of their own.
        TP_CHROME_NVTX,
        TP_CHROME_STEPS,
    } lane;
    // Only for a stream.
    uint32_t device;
    // The stream's or the thread's.
    uint32_t id;
};

struct tp_chrome_call {
    const struct tp_site *site;
    uint64_t start_ns;
    // 0 for a call that was not timed, and for one without work on the GPU.
    uint64_t duration_ns;
    uint64_t correlation;
    // May be NULL.
    const struct tp_scope *scope;
    // As in struct tp_launch, and 0 for a copy.
    uint32_t scopes_entered;
};

// The part of the file that one process fills.
struct tp_chrome_file {
    struct tp_describer describer;
    struct tp_json json;
    // How many processes came before it, its copies so far, and the end of its latest event.
    uint64_t ordinal;
    uint64_t copies;
    uint64_t last_ns;
    // The correlation ids of replays that were written and outlived their segment.
    struct tp_map carried;
    // The set of the tracks, and of their groups, that have been given a name.
    struct tp_map named;
    // The segment's calls are gathered first, because they arrive in the order of their work on the GPU.
    TP_ARRAY(struct tp_chrome_call) calls;
    // From a thread and a time to a position in calls, plus 1.
    struct tp_map call_positions;
    // The frame's, by a run's correlation id and start.
    struct tp_map collectives;
    // The slice being written.
    struct tp_chrome_track track;
    uint64_t start_ns;
    uint64_t arrow;
};

// There is at least one process.
void tp_write_chrome_file(struct tp_output *output, struct tp_trace *trace, struct tp_process **processes,
                          size_t count);

// The call that began then, added if it is new. A copy and the wait for it are two events about one call. The
// address holds until calls next grows.
struct tp_chrome_call *tp_chrome_call_at(struct tp_chrome_file *file, const struct tp_site *site,
                                         uint64_t start_ns);
// A consumer's end_segment.
void tp_chrome_write_calls(void *state, struct tp_segment *segment);

// Between these two, write the event's arguments to file->json.
void tp_chrome_begin_slice(struct tp_chrome_file *file, struct tp_chrome_track track, const char *category,
                           const char *name, uint64_t start_ns, uint64_t duration_ns);
void tp_chrome_end_slice(struct tp_chrome_file *file);
// Unless it is 0, the argument and the arrow that tie a call to its work on the GPU.
void tp_chrome_correlate(struct tp_chrome_file *file, uint64_t correlation);
// A period that may overlap others in any way.
void tp_chrome_period(struct tp_chrome_file *file, const char *category, const char *name, uint64_t start_ns,
                      uint64_t duration_ns);
