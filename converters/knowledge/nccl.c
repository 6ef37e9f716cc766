#include "converters/knowledge/nccl.h"

const char *tp_nccl_function_name(Tpagent__NcclFunction function)
{
    static const char *const names[] = {"unknown",   "all_reduce", "all_gather", "reduce_scatter",
                                        "broadcast", "reduce",     "send",       "recv"};
    return names[(size_t)function < TP_COUNT(names) ? function : 0];
}

const char *tp_nccl_type_name(Tpagent__NcclType type)
{
    static const char *const names[] = {NULL,       "int8",       "uint8",     "int32",   "uint32",
                                        "int64",    "uint64",     "float16",   "float32", "float64",
                                        "bfloat16", "float8e4m3", "float8e5m2"};
    return names[(size_t)type < TP_COUNT(names) ? type : 0];
}

double tp_bus_factor(Tpagent__NcclFunction function, uint32_t group_size)
{
    double others = group_size ? group_size - 1 : 0;
    if (function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_ALL_REDUCE)
        return 2 * others / (others + 1);
    // Their size is one rank's part.
    if (function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_ALL_GATHER ||
        function == TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_REDUCE_SCATTER)
        return others;
    return NAN;
}
