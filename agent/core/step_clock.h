// Counts the program's steps without CUPTI, and can hold the stepping thread at the end of one. There it is
// outside CUDA, which is where CUPTI is best switched. A hold has a deadline, so it cannot hang the program.
#pragma once

#include "agent/core/base.h"
#include "common/step_count.h"

struct tp_step_tick {
    // No better kind of mark tells the steps.
    bool is_heeded;
    bool was_held;
};

// For the program's threads. Where CUPTI is ever detached, only outside any call into CUDA.
struct tp_step_tick tp_step_clock_tick(Tpagent__StepMarkKind kind, uint64_t key, uint64_t time_ns);

// From any thread.
struct tp_step_count tp_step_clock_read(void);
// Whether a server is running a batch, of which any replay is a piece.
bool tp_step_clock_is_in_batch(void);
// How many of the counted steps make up one of the program's: 1, except where replays are counted.
uint32_t tp_step_clock_pieces(void);

// For the control thread. Holds the thread that ends that step or a later one, and wakes the control thread
// then. 0 holds none. A thread that is held already goes on.
void tp_step_clock_hold(uint64_t step, uint64_t patience_ns);
bool tp_step_clock_holds(void);
