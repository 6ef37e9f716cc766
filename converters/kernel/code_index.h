// What a trace has of its kernels beyond what a summary keeps: their files, and their program-counter
// samples. It points into the trace. One thread at a time.
#pragma once

#include "converters/profile/key.h"
#include "converters/trace/contents.h"

// One compilation of a kernel. All zero if the trace lacks it.
struct tp_kernel_build {
    const struct tp_process *process;
    const char *symbol;
    // NULL if its load was not seen.
    const Tpagent__Module *module;
    // For a Triton kernel, over the runs whose tensors are known, without trials: their sizes and their time.
    double bytes;
    double bytes_ns;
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

// All its texts are from names.
struct tp_code_index {
    struct tp_names *names;
    // Some process had the lines collector on, and its warning if it could not sample.
    bool wanted_lines;
    const char *refusal;
    struct tp_map builds;
    struct tp_map sampled;
    struct tp_arena modules;
};

// Takes a pass over the trace.
struct tp_code_index tp_index_code(struct tp_trace *trace, struct tp_names *names);
void tp_code_index_release(struct tp_code_index *index);

// By the key's kernel and build.
struct tp_kernel_build tp_find_build(const struct tp_code_index *index, const struct tp_key *key);
// NULL without samples. module may be NULL.
const struct tp_sampled_code *tp_find_samples(const struct tp_code_index *index, const char *kernel,
                                              const Tpagent__Module *module);
