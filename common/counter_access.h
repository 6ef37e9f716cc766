// What the agent says when it cannot sample lines, and `tpagent kernel` and `tpagent doctor` repeat.
#pragma once

#define TP_LINES_NOT_SAMPLED "kernels' lines are not sampled"
#define TP_COUNTER_ACCESS_FIX                                                                                \
    "load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or give the process CAP_SYS_ADMIN "  \
    "(docker run --cap-add SYS_ADMIN)"
