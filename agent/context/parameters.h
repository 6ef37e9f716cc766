// A kernel's parameters, and their values in one launch. For the launching thread.
#pragma once

#include "agent/context/cache.h"
#include "agent/core/channel/records.h"

// Followed by the signature. cached.next is the plan for reading a Triton kernel's arguments, if there is
// one.
struct tp_known_kernel {
    struct tp_cached cached;
    // 0 if the writer could not be told.
    uint64_t key;
    uint32_t generation;
    // By TPAGENT_KERNELS.
    bool kept;
    // False when the driver is too old to describe the parameters.
    bool has_layout;
    uint32_t parameter_count;
    // Above 0 for a Triton kernel.
    uint32_t signature_size;
    struct tp_parameter parameters[];
};

static inline const uint8_t *tp_kernel_signature(const struct tp_known_kernel *kernel)
{
    return (const uint8_t *)(kernel->parameters + kernel->parameter_count);
}

// Where the driver read a launch's parameters: an array of pointers, or else a packed buffer.
struct tp_parameter_source {
    void *const *pointers;
    void *const *extra;
};

// NULL when the launch did not pass that parameter.
const void *tp_parameter_value(const struct tp_known_kernel *kernel, struct tp_parameter_source source,
                               uint32_t index);

// Writes a tp_arguments_form and its content, at most TP_MAX_ARGUMENT_BYTES, and returns the size.
size_t tp_write_raw_arguments(const struct tp_known_kernel *kernel, struct tp_parameter_source source,
                              uint8_t *out);
size_t tp_write_arguments_note(const char *note, uint8_t *out);
