// What the host did lately: its timed calls, loads and samples, each with its cause. It holds them until the
// GPU's work of that time has been read. A zeroed log is empty. One thread at a time.
#pragma once

#include "converters/collect/cause_index.h"
#include "converters/trace/events.h"

struct tp_host_call {
    uint64_t start_ns;
    uint64_t end_ns;
    // That of its Python stack, if follows_compiling.
    uint64_t stack_hash;
    // 0 for a load, which any thread may do on behalf of the one that launches.
    uint32_t thread;
    uint32_t cause;
    // It returns only once the GPU has caught up.
    bool drains;
    // The same, but only if it copies pageable memory.
    bool drains_if_pageable;
    // It loads or tries code that may have been compiled just before.
    bool follows_compiling;
};

struct tp_host_moment {
    uint64_t time_ns;
    uint64_t stack_hash;
    // The sampler's, at that time.
    uint64_t period_ns;
    uint32_t thread;
    uint32_t cause;
};

struct tp_host_log {
    // Once settled, by their ends and by their times.
    TP_ARRAY(struct tp_host_call) calls;
    TP_ARRAY(struct tp_host_moment) samples;
};

// The caller adds these three to the log's calls.
struct tp_host_call tp_describe_call(struct tp_cause_index *causes, const struct tp_timed_call *call);
struct tp_host_call tp_describe_load(struct tp_cause_index *causes, const struct tp_module *module,
                                     const Tpagent__ModuleEvent *event);
// Of a run whose launch returns only once it is done.
struct tp_host_call tp_describe_blocking(struct tp_cause_index *causes, const struct tp_execution *run,
                                         uint32_t thread);
struct tp_key tp_describe_sample(struct tp_cause_index *causes, const struct tp_host_sample *sample);
// For a launch that became a graph's node.
void tp_log_capture(struct tp_host_log *log, struct tp_cause_index *causes, const struct tp_launch *launch);
void tp_log_sample(struct tp_host_log *log, struct tp_cause_index *causes,
                   const struct tp_host_sample *sample, uint64_t period_ns);

// A library that compiles in native code is sampled at the very stack at which it then loads, or if its
// thread has no Python at that of the thread which waits for it. load follows compiling, or is NULL.
static inline uint32_t tp_cause_of_sample(const struct tp_host_moment *sample,
                                          const struct tp_host_call *load)
{
    bool compiles = load && sample->time_ns < load->end_ns &&
                    (!load->stack_hash || load->stack_hash == sample->stack_hash);
    return compiles ? load->cause : sample->cause;
}

void tp_host_log_settle(struct tp_host_log *log);
// Of a settled log: the first sample that was taken at or after that time.
size_t tp_first_sample(const struct tp_host_log *log, uint64_t time_ns);
// Drops from a settled log all before that time, and the oldest calls and samples beyond that many of each.
void tp_host_log_trim(struct tp_host_log *log, uint64_t time_ns, size_t most);
void tp_host_log_release(struct tp_host_log *log);
