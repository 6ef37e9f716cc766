// How to let a user read the GPU's performance counters. The agent's warning and `tpagent doctor` both say
// it.
#pragma once

#define TP_COUNTER_ACCESS_FIX                                                                                \
    "load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or give the process CAP_SYS_ADMIN "  \
    "(docker run --cap-add SYS_ADMIN)"
