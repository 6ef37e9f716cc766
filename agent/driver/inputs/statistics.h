// The statistics of a tensor's elements, from a copy of its memory. Pure functions.
#pragma once

#include "agent/core/base.h"
#include "proto/trace.pb-c.h"

enum {
    TP_MAX_INPUT_DIMENSIONS = 16,
};

// As agent/context/triton/script/inputs.py packs it.
struct tp_input_tensor {
    char dtype[32];
    char device[16];
    uint64_t address;
    int64_t storage_offset;
    uint32_t element_size;
    uint32_t dimensions;
    int64_t shape[TP_MAX_INPUT_DIMENSIONS];
    int64_t strides[TP_MAX_INPUT_DIMENSIONS];
};

// The bytes from its first element to the end of its last. 0 without elements, and UINT64_MAX if they
// overflow.
uint64_t tp_tensor_extent(const struct tp_input_tensor *tensor);

// memory holds the tensor's extent, which is not 0. False for a type that is not a real number.
bool tp_tensor_statistics(const struct tp_input_tensor *tensor, const void *memory,
                          Tpagent__TensorStatistics *statistics);
