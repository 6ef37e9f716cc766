// Reads the JobPart of a summary. Callable from any thread.
#pragma once

#include "proto/summary.pb-c.h"

#include <stdbool.h>

// Whether its columns have equal lengths and its positions exist, which all other code relies on. Accepts
// NULL.
bool tp_job_part_is_valid(const Tpagent__JobPart *part);

// Such as "all_reduce" and "bfloat16". The type is NULL where it is unknown.
const char *tp_nccl_function_name(Tpagent__NcclFunction function);
const char *tp_nccl_type_name(Tpagent__NcclType type);

static inline bool tp_is_point_to_point(Tpagent__NcclFunction function)
{
    return function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_SEND ||
           function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_RECV;
}

// The bytes that cross the busiest link for each byte of an operation's size, as NCCL's own tests reckon
// them.
double tp_bus_factor(Tpagent__NcclFunction function, uint32_t group_size);
