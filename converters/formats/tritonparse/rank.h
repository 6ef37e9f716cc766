// The export of one rank, which is one file and belongs to one thread. It reads its processes twice: a survey
// gathers each kernel's statistics and chooses launches, and then the events are written.
#pragma once

#include "converters/formats/format.h"
#include "converters/formats/tritonparse/folder.h"
#include "converters/formats/tritonparse/sample.h"
#include "converters/profile/stats.h"
#include "converters/trace/join.h"
#include "converters/util/json.h"

// One compiled kernel, across the rank's processes.
struct tp_compilation {
    const char *hash;
    char *name;
    // The members of compilation_metadata, as JSON.
    char *metadata;
    size_t metadata_size;
    // metadata is Triton's own.
    bool has_metadata;
    uint32_t num_ctas;

    // Of the timed runs. An autotuner's trials are kept apart, as they run on cold caches and made-up data.
    struct tp_stats stats;
    struct tp_stats trials;
    struct tp_sample sample;
    // While writing.
    uint64_t launches_seen;
    bool written;
};

struct tp_rank_export {
    struct tp_trace *trace;
    const struct tp_export_options *options;
    struct tp_export_folder *folder;
    // NULL if there is none.
    const char *nvdisasm;
    TP_ARRAY(struct tp_process *) processes;
    // From hashes to struct tp_compilation.
    struct tp_map compilations;

    // From a process's index, a thread and a launch's time to its LaunchInputs: with tensors, and with an
    // autotuner's choice that is not yet written.
    struct tp_map inputs;
    struct tp_map choices;

    // The segment being read, and memory for what its entries' slots hold.
    const struct tp_process *process;
    struct tp_arena slots;
    struct tp_buffer scratch;
    // From a launch's context to the members that depend on nothing else, and room to write those in.
    struct tp_map bodies;
    struct tp_buffer body;
    // With --all, the set of captures whose node ran.
    struct tp_map replayed_captures;

    // Opened at the first event. NULL if that failed.
    struct tp_output *output;
    bool tried_output;
    struct tp_json json;
    // The text of the last timestamp, which is reused within its second.
    int64_t timestamp_second;
    char timestamp[40];

    // The results.
    size_t kernels_written;
    uint64_t launches;
    uint64_t launches_written;
    uint64_t captures_written;
    bool lacks_nvdisasm;
    // Triton kernels with a note in place of a fact.
    size_t incomplete_kernels;
};

// The compilation of a module that Triton loaded, or of a run. Both use slots: the module's, the kernel's and
// the geometry's.
struct tp_compilation *tp_module_compilation(struct tp_rank_export *rank, struct tp_module *module);
struct tp_compilation *tp_run_compilation(struct tp_rank_export *rank, const struct tp_execution *run);
void tp_compilation_free(void *compilation);

// The first reading.
void tp_survey_rank(struct tp_rank_export *rank);
// Whether the survey saw a run of the node that a launch of the current process was captured into.
bool tp_was_replayed(const struct tp_rank_export *rank, const struct tp_launch *capture);

// Opens the event's object, and writes the members that all events have.
void tp_begin_event(struct tp_rank_export *rank, const char *type, uint64_t time_ns);
// module, and run, may each be NULL.
void tp_write_compilation(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                          const struct tp_module *module, const struct tp_execution *run);
void tp_write_launch(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                     const struct tp_execution *run);
// Writes an event if the autotuner made a choice just before the run's launch or capture.
void tp_write_autotune(struct tp_rank_export *rank, const struct tp_execution *run);
// For a Triton launch that became a graph node which never ran.
void tp_write_capture(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                      struct tp_launch *launch);

// NULL unless the tensors collector looked at the run's launch.
const Tpagent__LaunchInputs *tp_inputs_of(const struct tp_rank_export *rank, const struct tp_execution *run);
void tp_write_arguments_with_data(struct tp_rank_export *rank, const struct tp_execution *run,
                                  const Tpagent__LaunchInputs *inputs);

// A consumer's begin_segment, for both readings.
void tp_rank_begin_segment(void *state, struct tp_segment *segment);
