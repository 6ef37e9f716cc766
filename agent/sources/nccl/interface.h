// The parts of NCCL's profiler interface that the agent uses: version 4 (NCCL 2.27), 5 (2.28), 6 (2.29) and
// 7 (2.31). They are declared here because NCCL installs no header for them.
#pragma once

#include "agent/core/base.h"

enum tp_nccl_event_type {
    // One kernel's worth of operations, each of which then has one of the next two events. They come just
    // after the launch, or on one of CUDA's threads as the kernel is about to run, and then at every replay.
    // Symmetric kernels before NCCL 2.31, and broadcasts from 2.29.2 on, have none of them and no launch
    // event.
    TP_NCCL_PLAN = 1 << 0,
    TP_NCCL_PLANNED_COLLECTIVE = 1 << 1,
    TP_NCCL_PLANNED_TRANSFER = 1 << 2,
    TP_NCCL_PLANNED = TP_NCCL_PLANNED_COLLECTIVE | TP_NCCL_PLANNED_TRANSFER,
    // Proxy operations and steps, kernel channels and network events: the children of those two.
    TP_NCCL_DETAILS = 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7,
    // From version 5 on. The first three come within the program's own call.
    TP_NCCL_GROUP_CALL = 1 << 8,
    TP_NCCL_COLLECTIVE_CALL = 1 << 9,
    TP_NCCL_TRANSFER_CALL = 1 << 10,
    TP_NCCL_CALLS = TP_NCCL_COLLECTIVE_CALL | TP_NCCL_TRANSFER_CALL,
    TP_NCCL_KERNEL_LAUNCH = 1 << 11,
    // From version 6 on.
    TP_NCCL_COPY_ENGINE_COLLECTIVE = 1 << 12,
    TP_NCCL_COPY_ENGINE_EVENTS = 7 << 12,
};

enum tp_nccl_event_state {
    // Of a group call: the program has ended the group, and NCCL goes on to launch its kernels.
    TP_NCCL_GROUP_CLOSING = 24,
};

// The leading members of an event's description.
struct tp_nccl_event {
    union {
        uint8_t type_v4;
        uint64_t type;
    };
    void *parent;
    int rank;
    union {
        struct {
            const char *function;
            size_t count;
            const char *data_type;
            // Only for a collective.
            int root;
        } call;
        struct {
            // Counts from 0 for each function, and stands still in graphs.
            uint64_t sequence;
            const char *function;
            const void *buffers[2];
            size_t count;
            int root;
            const char *data_type;
        } collective;
        struct {
            const char *function;
            const void *buffer;
            const char *data_type;
            size_t count;
            int peer;
        } transfer;
    };
};

// Each function returns 0 for success. mask is NCCL's one word of wanted event types, which it reads at every
// call.
struct tp_nccl_plugin {
    const char *name;
    union {
        int (*open_v4)(void **context, int *mask, const char *name, uint64_t id, int nodes, int size,
                       int rank, void *log);
        int (*open)(void **context, uint64_t id, int *mask, const char *name, int nodes, int size, int rank,
                    void *log);
    };
    int (*start_event)(void *context, void **handle, struct tp_nccl_event *event);
    int (*stop_event)(void *handle);
    int (*change_event)(void *handle, int state, void *arguments);
    int (*close)(void *context);
};
