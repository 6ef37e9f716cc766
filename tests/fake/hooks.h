// How the fake libcupti listens to the fake libcuda. The driver holds no lock while it calls a hook.
#pragma once

#include "tests/fake/fake.h"

#include <cupti.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#define FAKE_VALUES(X)                                                                                       \
    /* Settings. */                                                                                          \
    X(devices, 2)                                                                                            \
    X(kernel_ns, 1000)     /* how long the kernels of a real cubin run */                                    \
    X(launch_ns, 0)        /* how long a launch call takes */                                                \
    X(creation_ms, 0)      /* how long creating a context takes */                                           \
    X(correlation, 1)      /* the next correlation id */                                                     \
    X(shuffle, 0)          /* seeds a shuffle of the records within each buffer */                           \
    X(buffer_records, 0)   /* a buffer is full at this many records */                                       \
    X(stale_names, 0)      /* CUPTI gives a new function the name of the last one unloaded */                \
    X(mig, 0)              /* the devices are MIG slices */                                                  \
    X(fault_code, 710)     /* what a kernel with ns=assert gives: CUDA_ERROR_ASSERT */                       \
    X(batch_size, 1)       /* how many copies each copy record stands for */                                 \
    X(guards_clock, 0)     /* as CUPTI 13.5: no new timestamp callback while a record kind is enabled */     \
    X(sampling_refusal, 0) /* what enabling program-counter sampling returns */                              \
    /* Faults, which go back to 0. */                                                                        \
    X(drop, 0)       /* the next records are dropped, and CUPTI says so */                                   \
    X(lose, 0)       /* the next records never come */                                                       \
    X(zero, 0)       /* the next records have zero timestamps */                                             \
    X(fail_cupti, 0) /* the CUPTI call that brings this to 0 fails */                                        \
    X(signal, 0)     /* the next module load or launch raises this signal */                                 \
    /* Counters. */                                                                                          \
    X(runs, 0)                                                                                               \
    X(sampling, 0) /* 1 while program-counter sampling is enabled */                                         \
    X(sampling_starts, 0)                                                                                    \
    X(sampling_stops, 0)                                                                                     \
    X(subscribers, 0)                                                                                        \
    X(restarts, 0)         /* how often the number of enabled kinds went to or from 0 */                     \
    X(flushes, 0)          /* the agent flushes once in each round of its control thread */                  \
    X(finalized, 0)        /* calls of cuptiFinalize */                                                      \
    X(launching, 0)        /* threads between the two callbacks of a launch */                               \
    X(creating, 0)         /* contexts */                                                                    \
    X(capturing, 0)        /* streams */                                                                     \
    X(module_copies, 0)    /* bytes that CUPTI keeps because MODULE_LOADED was enabled */                    \
    X(kernel_records, 0)   /* 1 while they are enabled */                                                    \
    X(overwritten_ends, 0) /* records that were delivered with the end of a later replay */                  \
    X(lost_threads, 0)     /* that were inside a call at a restart */                                        \
    X(stuck_threads, 0) /* that keep one correlation id, after a launch callback was switched under them */  \
    X(threads_finished, 0) /* of a script */

enum fake_value {
#define X(name, initial) FAKE_##name,
    FAKE_VALUES(X)
#undef X
    FAKE_VALUE_COUNT
};

extern _Atomic uint64_t fake_values[FAKE_VALUE_COUNT];

// Relaxed, so that the fakes order as little as they can and hide no race from ThreadSanitizer.
static inline uint64_t fake_load(enum fake_value which)
{
    return atomic_load_explicit(&fake_values[which], memory_order_relaxed);
}

static inline uint64_t fake_add(enum fake_value which, int64_t amount)
{
    return atomic_fetch_add_explicit(&fake_values[which], (uint64_t)amount, memory_order_relaxed);
}

// Counts down unless at 0, and returns the value before.
uint64_t fake_count_down(enum fake_value which);

static inline uint64_t fake_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// Ends the program: a test or the agent did something that crashes or hangs the real libraries.
_Noreturn void fake_misuse(const char *what);

// One kernel, copy or memset.
struct fake_work {
    CUpti_ActivityKind kind;
    uint32_t correlation, device, context, stream, graph;
    uint64_t node;
    // CLOCK_MONOTONIC. FAKE_ENDLESS is never.
    uint64_t start, end;
    // A device fault ends it.
    bool faults;
    // It is recorded if and only if the work before it in its replay was.
    bool follows;
    const char *name;
    uint32_t grid[3], block[3], cluster[3], shared;
    uint64_t bytes, batch_size;
    CUpti_ActivityMemcpyKind copy_kind;
    CUpti_ActivityMemoryKind from, to;
};

enum {
    FAKE_DOMAINS = 8,
    FAKE_CALLBACK_IDS = 1024,
};

struct fake_hooks {
    atomic_bool enabled[FAKE_DOMAINS][FAKE_CALLBACK_IDS];
    void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    void (*work)(const struct fake_work *work);
    void (*finalize)(void);
};

// Set by the copy of libcupti that was used first. No other can ever attach.
extern struct fake_hooks *_Atomic fake_hooks;

uint64_t fake_node_id(CUgraphNode node);

// True in the child of a process that had called cuInit.
bool fake_forked(void);
bool fake_is_in_callback(void);
