// The launches that are waiting for their runs, by CUPTI's 32-bit correlation id. For the writer thread.
#pragma once

#include "agent/writer/definitions.h"

struct tp_awaited_launch {
    union {
        // Widened. Its low half is the id.
        uint64_t correlation;
        struct tp_awaited_launch *next_spare;
    };
    uint64_t time_ns;
    uint32_t call_ticks;
    uint32_t own_ticks;
    uint64_t last_run_ns;
    struct tp_context context;
    struct tp_budget_window window;
    uint32_t runs_to_come;
    // Of the last segment that has its row.
    uint32_t segment_stamp;
    bool runs_known;
    // It has no row, and its runs get none.
    bool unwanted;
    bool is_replay;
};

size_t tp_awaited_launch_count(void);
// The result is valid until that launch is removed. NULL if there is none.
struct tp_awaited_launch *tp_awaited_launch(uint32_t id);
// Adds a copy. No launch with its id may be open. False when memory ran out.
bool tp_awaited_launch_add(const struct tp_awaited_launch *fields);
void tp_awaited_launch_remove(struct tp_awaited_launch *launch);

// Calls keep once for each launch, and removes those for which it returns false. keep adds and removes none.
void tp_awaited_launches_filter(bool (*keep)(struct tp_awaited_launch *launch, void *context), void *context);
