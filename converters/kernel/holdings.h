// What a trace holds of its kernels beyond what a summary keeps: their files, and their program-counter
// samples. It points into the trace. One thread at a time.
#pragma once

#include "converters/profile/names.h"
#include "converters/trace/contents.h"
#include "converters/util/map.h"

// One compilation of a kernel.
struct tp_held_build {
    const struct tp_process *process;
    const char *symbol;
    // NULL if its load was not seen.
    const Tpagent__Module *module;
    // For a Triton kernel, over the runs whose tensors are known, without trials: their sizes and their time.
    double bytes;
    double bytes_ns;
};

struct tp_instruction_samples {
    // From names.
    const char *reason;
    uint64_t offset;
};

// The samples of one function in one cubin.
struct tp_sampled_code {
    const struct tp_process *process;
    const char *symbol;
    // Its size is 0 if the cubin has no line information.
    Tpagent__File cubin;
    uint64_t samples;
    // From struct tp_instruction_samples to a count.
    struct tp_map instructions;
    struct tp_sampled_code *next;
};

struct tp_holdings {
    struct tp_names *names;
    // Some process had the lines collector on, and its warning if it could not sample.
    bool wanted_lines;
    const char *refusal;

    const struct tp_selection *selection;
    const struct tp_process *process;
    struct tp_map builds;
    struct tp_map sampled;
    struct tp_arena memory;
    struct tp_arena segment_memory;
};

// Takes a pass over the trace.
struct tp_holdings tp_find_holdings(struct tp_trace *trace, struct tp_names *names);
void tp_holdings_release(struct tp_holdings *holdings);

// By demangled name and TP_FACT_HASH, which may be NULL. Returns NULL if no such kernel ran.
const struct tp_held_build *tp_held_build_of(const struct tp_holdings *holdings, const char *name,
                                             const char *hash);
// NULL without samples. build may be NULL.
const struct tp_sampled_code *tp_sampled_code_of(const struct tp_holdings *holdings, const char *name,
                                                 const struct tp_held_build *build);
