// The operators, backward nodes and record_functions that are open on a thread, with what is needed to
// describe them if a kernel is launched inside.
#pragma once

#include "agent/context/torch/forward.h"
#include "agent/context/torch/frames.h"

#define TP_SCOPE_KIND(name) TPAGENT__SCOPE_KIND__SCOPE_KIND_##name
#define TP_SCOPE_PHASE(name) TPAGENT__SCOPE_PHASE__SCOPE_PHASE_##name

enum {
    TP_MAX_OPEN_RECORDS = 128,
    TP_KEPT_STRAYS = 16,
};

struct tp_open_record {
    const struct tp_torch_record *record;
    // Tells this call from the thread's other calls.
    uint64_t serial;
    Tpagent__ScopeKind kind;
    Tpagent__ScopePhase phase;
    bool is_grad_enabled;
    // Only compared, since the frame of a record_function's start is gone before its end.
    const tp_py_frame *innermost_frame;
    // How many model frames were open when it began.
    unsigned frames_outside;
    // Of a backward node.
    struct tp_forward_operator forward;
    // Of an optimizer's step: a number for the optimizer, and the time.
    uint64_t optimizer;
    uint64_t start_ns;
    // In the thread's texts: the name with its NUL, then the inputs.
    size_t offset;
    size_t size;
};

struct tp_open_records {
    struct tp_bytes records;
    struct tp_bytes texts;
    uint64_t serial;
    // What this thread last saw of the records that ended on another thread than their own.
    uint32_t strays_written;
    uint64_t strays_seen[TP_KEPT_STRAYS];
};

static inline size_t tp_open_record_count(const struct tp_open_records *open)
{
    return open->records.size / sizeof(struct tp_open_record);
}

// Outermost first. Pointers are valid until the next push or removal.
static inline struct tp_open_record *tp_open_record_at(const struct tp_open_records *open, size_t index)
{
    return (struct tp_open_record *)open->records.data + index;
}

// NULL without one. It first drops those that have ended on other threads.
struct tp_open_record *tp_innermost_record(struct tp_open_records *open);

// NULL when there is no room.
struct tp_open_record *tp_open_records_push(struct tp_open_records *open,
                                            const struct tp_torch_record *record,
                                            const tp_py_frame *innermost_frame, unsigned frames_outside);

// Returns what the record was, or all zeros if it is not open on this thread.
struct tp_open_record tp_open_records_end(struct tp_open_records *open, const struct tp_torch_record *record);

// The phase of what begins now, inside a record or none, and inside that many model frames.
Tpagent__ScopePhase tp_phase_inside(const struct tp_open_record *outer, unsigned frames);

void tp_open_records_free(struct tp_open_records *open);
