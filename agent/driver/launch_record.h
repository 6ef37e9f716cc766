// Puts together the record of a launch, or of a graph node's parameters, on the calling thread's stack.
#pragma once

#include "agent/driver/kernels.h"

struct tp_launch_draft {
    struct tp_known_kernel *kernel;
    struct tp_parameter_source parameters;
    bool device_updatable;
    union {
        struct tp_launch_record record;
        uint8_t bytes[sizeof(struct tp_launch_record) + TP_MAX_ARGUMENT_BYTES + 8];
    };
};

// Of any of the driver's structs that describe a launch.
#define TP_LAUNCH_SHAPE(from)                                                                                \
    .grid = {(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ},                                          \
    .block = {(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ},                                      \
    .shared_bytes = (from)->sharedMemBytes

// Leaves the large argument area untouched.
static inline void tp_draft_start(struct tp_launch_draft *draft, const struct tp_site_fields *site,
                                  struct tp_parameter_source parameters)
{
    draft->kernel = NULL;
    draft->parameters = parameters;
    draft->device_updatable = false;
    draft->record =
        (struct tp_launch_record){.record = {sizeof draft->record, TP_RECORD_LAUNCH}, .site = *site};
}

// Adds who asked: the stacks, the range, the scopes and the arguments.
void tp_draft_add_context(struct tp_thread *thread, struct tp_launch_draft *draft);
