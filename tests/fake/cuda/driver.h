// The parts of the fake libcuda. Handles come from free lists, so a destroyed one's address is the next made.
#pragma once

#include "tests/fake/hooks.h"

#include <pthread.h>

enum {
    MAX_DEVICES = 8,
    MAX_PARAMETERS = 64,
};

struct CUctx_st {
    CUdevice device;
    // 0 while it does not exist.
    _Atomic uint32_t id;
    _Atomic CUresult fault;
    _Atomic uint64_t fault_ns;
    CUstream default_stream;
};

struct CUstream_st {
    pthread_mutex_t lock;
    CUcontext context;
    uint32_t id;
    uint64_t busy_until;
    // The end of the work that must finish before the queue takes more.
    uint64_t queue_head_end;
    uint64_t submitted;
    CUgraph capture;
    // In a recapture: the node that the next work overwrites.
    CUgraphNode recaptured;
    CUstream next;
};

// Also behind a CUkernel, which has a library in place of a module.
struct CUfunc_st {
    const char *name, *name_in_cupti;
    CUmodule module;
    CUlibrary library;
    bool synthetic;
    uint32_t parameter_count;
    struct {
        uint16_t offset, size;
    } parameters[MAX_PARAMETERS];
    CUfunction next;
};

// Work that a stream or a graph node holds.
struct operation {
    struct fake_work work;
    uint64_t duration;
};

#pragma GCC visibility push(hidden)

struct pool {
    size_t size;
    void *free;
};

// Zeroed.
void *pool_take(struct pool *pool);
void pool_give(struct pool *pool, void *handle);

// A driver call between its enter and exit callbacks.
struct call {
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t correlation_data, restarts;
    bool was_enabled;
    CUresult result;
};

// CUPTI restarted while this thread was inside a call, and records none of its work until it is finalised.
bool thread_is_lost(void);

void call_enter(struct call *call, CUpti_CallbackId id, const char *name, const void *params,
                const char *symbol);
CUresult call_exit(struct call *call, CUresult result);
void announce(CUpti_CallbackIdResource id, CUcontext context, void *descriptor);

#define ENTER_KERNEL(name, symbol, ...)                                                                      \
    name##_params params = {__VA_ARGS__};                                                                    \
    struct call call;                                                                                        \
    call_enter(&call, CUPTI_DRIVER_TRACE_CBID_##name, #name, &params, symbol)
#define ENTER(name, ...) ENTER_KERNEL(name, NULL, __VA_ARGS__)

// Returns the next node.
CUgraphNode graph_overwrite(CUgraphNode node, const struct operation *operation);

void context_await_creation(void);
CUcontext context_current(void);
// Why the calling thread cannot use the GPU, if it cannot.
CUresult context_status(void);

CUstream stream_new(CUcontext context);
CUstream stream_resolve(CUstream stream, bool per_thread);
void stream_submit(CUstream stream, const struct operation *operation, uint32_t correlation);
// Each returns context_status() once the work is done, with no callback.
CUresult stream_wait(CUstream stream);
CUresult context_wait(void);

// Loads a CUkernel's module into the current context if it is not there yet.
void function_prepare(CUfunction function);
void modules_unload(CUcontext context);

CUresult kernel_operation(struct operation *operation, const CUlaunchConfig *config, CUfunction function,
                          void **parameters, void **extra);
CUgraphNode graph_add(CUgraph graph, const struct operation *operation);

#pragma GCC visibility pop
