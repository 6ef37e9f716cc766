// A source of events, as control sees it. A source owns its state. Its functions are called at the agent's
// start, and from then on by the control thread alone. Any but start and set_level may be NULL.
#pragma once

#include "agent/core/mode.h"

struct tp_source {
    // False, after an error message, if nothing can be recorded. It then holds nothing.
    bool (*start)(void);
    // Does what is slow about recording again, before a window. False if that cannot be yet.
    bool (*prepare)(bool is_urgent);
    // Must not wait. False, after an error message, if recording has failed for good.
    bool (*set_level)(Tpagent__State state);
    // Finishes a change of level that has to wait for the program. Returns when to call again at the latest.
    uint64_t (*settle)(uint64_t now_ns);
    // Sends the writer what is complete.
    void (*flush)(void);
    // At exit: sends everything, and waits for unfinished work until the deadline.
    void (*drain)(uint64_t deadline_ns);
    // After the agent has failed to start.
    void (*stop)(void);
};

extern const struct tp_source tp_cupti_source;
extern const struct tp_source tp_host_source;
extern const struct tp_source tp_stall_source;
extern const struct tp_source tp_nccl_source;
extern const struct tp_source tp_nvml_source;
extern const struct tp_source tp_lines_source;
