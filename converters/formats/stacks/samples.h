// Sums GPU time by phase, Python stack, module, operator and native stack, for the flame graph formats.
#pragma once

#include "converters/formats/format.h"
#include "converters/profile/operators.h"

struct tp_sample_writer {
    // A row's stack ends in its kernel. Its stats have the observed count and time, and sum.ns the estimate
    // for the whole run. Memory is capped, so among very many a key can come twice; its rows then add up.
    void (*write)(struct tp_sample_writer *writer, const struct tp_row *row);
    struct tp_buffer *out;
    bool estimated;
    // Rows are also by process, kind of step, phase, module, op, inferred, and scope, which holds the NVTX
    // ranges.
    bool with_labels;
    // That of the row, with labels.
    const struct tp_process *process;
};

// Joins the trace.
void tp_write_stack_samples(struct tp_trace *trace, struct tp_sample_writer *writer);

bool tp_trace_has_windows(const struct tp_trace *trace);
