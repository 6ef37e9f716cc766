// The processes that a command's inputs hold. Opening reads little more than the first and last frame of
// each; join.h reads the rest. A trace that is still being written is read as it was when it was opened.
#pragma once

#include "converters/trace/contents.h"

// Each path is a segment, a summary or a folder that holds them at any depth. A segment given twice counts
// once. selection may be NULL for the default; its strings and lists must outlive the trace.
// Prints the cause and returns NULL if an input is missing or foreign, or if nothing is found or selected.
struct tp_trace *tp_trace_open(const char *const *paths, size_t count, const struct tp_selection *selection,
                               unsigned flags);
// Accepts NULL.
void tp_trace_close(struct tp_trace *trace);

// The type of a local pointer to a trace that is closed when its block ends.
#define TP_SCOPED_TRACE __attribute__((cleanup(tp_trace_close_variable))) struct tp_trace
static inline void tp_trace_close_variable(struct tp_trace **trace)
{
    tp_trace_close(*trace);
}

// The size of all its segments.
uint64_t tp_trace_bytes(const struct tp_trace *trace);

// After a join: a warning for each kind of loss, unclean end or fault, and if no kernel run was selected.
void tp_trace_warn_of_losses(const struct tp_trace *trace);

// The share of its life that the process was recorded, from 0 to 1.
double tp_process_coverage(const struct tp_process *process);
// For a header's labels or environment; NULL if the key is absent.
const char *tp_pair_value(Tpagent__Pair *const *pairs, size_t count, const char *key);
// Whether CUDA_LAUNCH_BLOCKING made each launch wait for its work.
bool tp_launches_block(const Tpagent__Header *header);

// Whether --from, --to and --steady keep something that the process did at that time.
bool tp_selects_time(const struct tp_selection *selection, const struct tp_process *process,
                     uint64_t time_ns);
// The same for any part of a period, as for an NVTX range.
bool tp_selects_period(const struct tp_selection *selection, const struct tp_process *process,
                       uint64_t start_ns, uint64_t end_ns);
