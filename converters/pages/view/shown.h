// Which processes of a trace a page draws.
#pragma once

#include "converters/kernel/subject.h"

enum {
    TP_SHOWN_PROCESSES = 8,
};

struct tp_shown_processes {
    // In the trace's order.
    struct tp_process *list[TP_SHOWN_PROCESSES];
    size_t count;
    // The one whose steps the report goes by, or else the first. NULL if none ran a kernel.
    struct tp_process *leader;
    // Further ones that ran kernels.
    size_t others;
};

// The leader and late ranks are always among them.
struct tp_shown_processes tp_choose_shown_processes(const struct tp_subject *subject);

// Such as "rank 3 on node7". The caller frees it.
char *tp_process_label(const struct tp_process *process);
