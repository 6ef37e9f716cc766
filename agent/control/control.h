// The control thread. It alone switches CUPTI's records on and off, and it flushes them on a timer. It never
// touches the disk, so a hung folder cannot keep a window open or a guest profiler waiting.
#pragma once

#include "agent/core/channel/records.h"

// Puts the first state in force and starts the thread. False after an error message.
bool tp_control_start(void);

// From any thread. These wait, for a second at most, until the change is in force.
// With a duration, the opposite takes over after that long.
void tp_control_set_paused(bool paused, uint64_t duration_ns);
// The guest profiler's needs have changed.
void tp_control_reconsider(void);
// Returns once the records of finished kernels are on their way to the writer.
void tp_control_flush(void);

// From any thread: CUPTI is gone for good.
void tp_control_fail(void);

// At exit. After either, the thread calls CUPTI only when asked, since libraries may be torn down at any
// moment.
void tp_control_go_quiet(void);
// Waits a little for running kernels, and flushes.
void tp_control_finish(uint64_t deadline_ns);

struct tp_control_status {
    Tpagent__State state;
    uint64_t recording_ns;
    uint64_t elapsed_ns;
    uint32_t windows;
};

struct tp_control_status tp_control_status(void);
