// NCCL's operations and types. Callable from any thread.
#pragma once

#include "converters/util/base.h"
#include "proto/trace.pb-c.h"

// Such as "all_reduce" and "bfloat16". The type is NULL where it is unknown.
const char *tp_nccl_function_name(Tpagent__NcclFunction function);
const char *tp_nccl_type_name(Tpagent__NcclType type);

static inline bool tp_is_point_to_point(Tpagent__NcclFunction function)
{
    return function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_SEND ||
           function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_RECV;
}

// Data flows one way, so a rank can finish as soon as its part is in a buffer, and its time is no transfer.
static inline bool tp_has_root(Tpagent__NcclFunction function)
{
    return function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_BROADCAST ||
           function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_REDUCE;
}

// The bytes that cross the busiest link for each byte of an operation's size, as NCCL's own tests reckon
// them. NAN unless each rank is sure to stay in the operation until the data has moved.
double tp_bus_factor(Tpagent__NcclFunction function, uint32_t group_size);
