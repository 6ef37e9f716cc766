// Writes Trace Event JSON in the layout of torch.profiler. Times are given as the trace has them. One thread
// at a time.
#pragma once

#include "converters/trace/contents.h"
#include "converters/util/json.h"
#include "converters/util/map.h"

enum tp_chrome_lane {
    TP_CHROME_STREAM,
    TP_CHROME_THREAD,
    // A thread's ranges need not nest with its operators, so they have a track of their own.
    TP_CHROME_NVTX,
    TP_CHROME_STEPS,
};

// It has no padding, so its bytes can be a map's key.
struct tp_chrome_track {
    enum tp_chrome_lane lane;
    // Only for a stream.
    uint32_t device;
    // The stream's or the thread's.
    uint32_t id;
};

struct tp_chrome_file {
    struct tp_json json;
    const struct tp_process *process;
    // How many processes came before that one in this file.
    uint64_t ordinal;
    // The end of the latest event so far.
    uint64_t last_ns;
    // Sets of what has been given a name.
    struct tp_map tracks;
    struct tp_map groups;
};

// The file's header describes that process, and gives its rank if has_rank.
struct tp_chrome_file tp_chrome_open(struct tp_buffer *out, const struct tp_process *process, bool has_rank);
void tp_chrome_begin_process(struct tp_chrome_file *file, const struct tp_process *process);
void tp_chrome_close(struct tp_chrome_file *file);

// Between these two, write the event's arguments to file->json.
void tp_chrome_begin_slice(struct tp_chrome_file *file, struct tp_chrome_track track, const char *category,
                           const char *name, uint64_t start_ns, uint64_t duration_ns);
void tp_chrome_end_slice(struct tp_chrome_file *file);
// The argument that ties a call to its work on the GPU.
void tp_chrome_correlation(struct tp_chrome_file *file, uint64_t correlation);
// The arrow's tail on a thread, or its head on a stream.
void tp_chrome_arrow(struct tp_chrome_file *file, struct tp_chrome_track track, uint64_t time_ns,
                     uint64_t correlation);
// A period that may overlap others in any way.
void tp_chrome_period(struct tp_chrome_file *file, const char *category, const char *name, uint64_t start_ns,
                      uint64_t duration_ns);
