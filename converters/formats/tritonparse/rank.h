// What the parts of the tritonparse export share.
//
// Each rank is one log and belongs to one thread, which reads its processes twice. A survey gathers each
// kernel's statistics and chooses launches. Then the events are written: for each kernel a `compilation`, and
// its `launch` and `autotune` events.
#pragma once

#include "converters/formats/format.h"
#include "converters/formats/tritonparse/sample.h"
#include "converters/trace/blob.h"
#include "converters/trace/entry_json.h"

#include <pthread.h>

// A compilation's "exporter" begins with this, which tells an earlier export from tritonparse's own logs.
#define TP_EXPORTER "tpagent"

// One compiled kernel, across the rank's processes.
struct tp_compilation {
    char *name;
    // The members of compilation_metadata, as JSON.
    struct tp_buffer metadata;
    // metadata is Triton's own.
    bool has_metadata;
    uint32_t num_ctas;

    // Of the timed runs. An autotuner's trials are kept apart, as they run on cold caches and made-up data.
    struct tp_stats stats;
    struct tp_stats trials;
    struct tp_sample sample;
    bool written;
};

// What all ranks add to.
struct tp_log_export {
    // NULL if there is none.
    const char *nvdisasm;
    // Guards the next three.
    pthread_mutex_t lock;
    struct tp_folder folder;
    // From each path within the folder to the blob that it is a copy of, if it is a source.
    struct tp_map files;
    // The set of the ranks that have a log, as its name spells them.
    struct tp_map logged_ranks;

    _Atomic size_t kernels;
    // Triton kernels with a note in place of a fact.
    _Atomic size_t incomplete_kernels;
    _Atomic size_t launches;
    _Atomic size_t launches_written;
    _Atomic size_t captures;
    _Atomic bool lacks_nvdisasm;
};

struct tp_rank_export {
    const struct tp_export *request;
    struct tp_log_export *shared;
    TP_ARRAY(struct tp_process *) processes;
    // From hashes to struct tp_compilation.
    struct tp_map compilations;
    // From a process's index, a thread and a launch's time to its LaunchInputs: with tensors, and with an
    // autotuner's choice that is not yet written.
    struct tp_map inputs;
    struct tp_map choices;
    // With --all, the captures whose node ran, by a process's index and their time.
    struct tp_map replayed_captures;

    // These are the segment's. launch.c keeps parts of its events in the second.
    const struct tp_process *process;
    struct tp_map fragments;

    // Opened at the first event. NULL if that failed.
    struct tp_output *output;
    struct tp_json json;
    size_t launches_written;
    // The text of the last timestamp, which is reused within its second.
    int64_t timestamp_second;
    char timestamp[40];
};

static inline struct tp_stack *tp_shown_stack(const struct tp_site *site)
{
    if (!site)
        return NULL;
    return site->python_stack ? site->python_stack : site->native_stack;
}

// tritonparse's settings. A flag of the export decides first, then the environment of the export, and then
// the one that the process recorded.
struct tp_export tp_tracer_settings(const struct tp_export *request, const struct tp_process *process);

// files.c. The log is NULL after a failure. The others return a path for the caller to free, or NULL: a
// source's is within the folder, and a tensor's is absolute.
struct tp_output *tp_add_log(struct tp_log_export *shared, const Tpagent__Header *header, bool gzip);
char *tp_add_source(struct tp_log_export *shared, const struct tp_process *process,
                    const Tpagent__File *file);
char *tp_add_tensor(struct tp_log_export *shared, const char *hash, const struct tp_buffer *file);
void tp_remove_earlier_exports(const struct tp_log_export *shared);

// The compilation of a module that Triton loaded, or of a run. They use the slots of modules, kernels and
// geometries.
struct tp_compilation *tp_module_compilation(struct tp_rank_export *rank, struct tp_module *module);
struct tp_compilation *tp_run_compilation(struct tp_rank_export *rank, const struct tp_execution *run);

void tp_survey_rank(struct tp_rank_export *rank);
// NULL unless the tensors collector looked at the run's launch.
const Tpagent__LaunchInputs *tp_inputs_of(const struct tp_rank_export *rank, const struct tp_execution *run);

// The first opens the event's object, and writes the members that all events have.
void tp_begin_event(struct tp_rank_export *rank, const char *type, uint64_t time_ns);
void tp_end_event(struct tp_rank_export *rank);
// module, and run, may each be NULL.
void tp_write_compilation(struct tp_rank_export *rank, const struct tp_compilation *compilation,
                          const struct tp_module *module, const struct tp_execution *run);
void tp_write_launch(struct tp_rank_export *rank, const struct tp_execution *run);
// For a Triton launch that became a graph node which never ran.
void tp_write_capture(struct tp_rank_export *rank, struct tp_launch *launch);
// Writes an event if the autotuner made a choice just before the run's launch or capture.
void tp_write_autotune(struct tp_rank_export *rank, const struct tp_execution *run);
// For a run that tp_inputs_of knows.
void tp_write_arguments_with_data(struct tp_rank_export *rank, const struct tp_execution *run);
// Appends a file that torch.load reads, with weights_only too. False, with a warning if a blob is at fault,
// unless the trace has the whole contents.
bool tp_write_torch_file(struct tp_buffer *out, const struct tp_process *process,
                         const Tpagent__TensorData *data);
