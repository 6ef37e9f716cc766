// A thread's open NVTX push/pop ranges, and the span records that NVTX calls leave.
#pragma once

#include "agent/core/thread.h"

enum {
    TP_MAX_RANGE_TEXT_BYTES = 2048,
};

struct tp_range_name {
    // Lives as long as the process, so its address tells domains apart. "" for the default one.
    const char *domain;
    // Shorter than TP_MAX_RANGE_TEXT_BYTES.
    const char *text;
};

void tp_range_push(struct tp_thread *thread, struct tp_range_name name);
// Ends the domain's innermost range.
void tp_range_pop(struct tp_thread *thread, const char *domain);
void tp_range_mark(struct tp_thread *thread, struct tp_range_name name);
// Records a start/end range that ends now. It belongs to no thread's nesting.
void tp_range_end(struct tp_thread *thread, struct tp_range_name name, uint32_t first_thread,
                  uint64_t start_ns);

// The key of the innermost open range, defined for the writer, or 0.
uint64_t tp_current_range(struct tp_thread *thread);
