// The run that `tpagent kernel` or `tpagent view` looks at closely: its report, its rows by kernel, and the
// files and program-counter samples that only its traces hold. One thread at a time.
#pragma once

#include "converters/report/report.h"
#include "converters/trace/trace.h"

// One compilation of a kernel. All zero if the trace lacks it.
struct tp_kernel_build {
    const struct tp_process *process;
    const char *symbol;
    // NULL if its load was not seen.
    const Tpagent__Module *module;
    // For a Triton kernel: the count, time and bytes of the runs whose traffic is known, without trials.
    struct tp_measures moved;
};

struct tp_stalled_instruction {
    const char *reason;
    uint64_t offset;
};

// The samples of one function in one cubin.
struct tp_sampled_code {
    const struct tp_process *process;
    const char *name;
    const char *symbol;
    // Its size is 0 if the cubin has no line information.
    Tpagent__File cubin;
    uint64_t samples;
    // From struct tp_stalled_instruction to a uint64_t of samples.
    struct tp_map instructions;
};

// Start with source_folder alone, which may be NULL.
struct tp_kernel_input {
    const char *source_folder;
    struct tp_trace *trace;
    struct tp_summary summary;
    struct tp_report report;
    struct tp_kernel_set *kernel_names;
    // For tp_rows_of_kernel. An autotuner's trials are apart from the other runs. Operators are by phase,
    // module, operator, inputs and line, in the steps that have them.
    struct tp_table runs;
    struct tp_table trials;
    struct tp_table operators;
    // Of struct tp_kernel_build and struct tp_sampled_code, whose texts are from the summary's names.
    struct tp_map builds;
    struct tp_map sampled;
    // The warning of a process that could not sample, or NULL.
    const char *refusal;
    // The run to compare with, or NULL. It has no source_folder: today's source says nothing of that run's.
    struct tp_kernel_input *base;
};

// paths is [BASE] INPUT. Prints the cause and returns false on failure. Release it whatever the result.
bool tp_kernel_input_open(struct tp_kernel_input *input, const char *const *paths, size_t count,
                          const struct tp_selection *selection);
void tp_kernel_input_release(struct tp_kernel_input *input);

// A part of one of those tables, by falling time. It borrows the rows, and is not released.
struct tp_table tp_rows_of_kernel(const struct tp_table *table, const char *kernel);
bool tp_has_collector(const struct tp_kernel_input *input, const char *name);

// code_index.c. The first takes a pass over the trace. The second goes by the key's kernel and build.
void tp_index_code(struct tp_kernel_input *input);
struct tp_kernel_build tp_find_build(const struct tp_kernel_input *input, const struct tp_key *key);
// NULL without samples. module may be NULL.
const struct tp_sampled_code *tp_find_samples(const struct tp_kernel_input *input, const char *kernel,
                                              const Tpagent__Module *module);
