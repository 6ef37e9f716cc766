// What the parts of one workload's data share while they are written.
#pragma once

#include "converters/pages/dashboard/trend.h"
#include "converters/pages/shared/parts.h"

#define TP_NO_RUN SIZE_MAX

struct tp_workload_writer {
    struct tp_json *json;
    const struct tp_workload *workload;
    // Indexed by track.
    struct tp_trend *trends;
    // Indexed by run.
    struct tp_run_verdict *verdicts;
    struct tp_kernel_set *kernel_names;
    // The newest sound run, or TP_NO_RUN.
    size_t newest;
    struct tp_shared_list frames;
    struct tp_shared_list facts;
};

// Null for TP_NO_RUN, TP_ALL_KERNELS and TP_STEP.
void tp_write_index(struct tp_json *json, const char *key, size_t index);
// As [[name, value]...].
void tp_write_facts(struct tp_json *json, const char *key, const struct tp_facts *facts);
// A track's "time" in each run, and its noise "bands". A figure is null where the run is unsound or lacks the
// kernel. A kernel's figures reach from its first run to its last.
void tp_write_trend(struct tp_workload_writer *writer, size_t track, const struct tp_trend *trend);
void tp_write_counts(struct tp_workload_writer *writer, size_t track);

// Writes the facts' place in their shared list.
void tp_write_facts_reference(struct tp_workload_writer *writer, const char *key,
                              const struct tp_facts *facts);
// Also frees the lists.
void tp_write_shared_lists(struct tp_workload_writer *writer);
