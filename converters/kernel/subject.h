// One INPUT, opened for a close look: its report, and what only its traces hold. One thread at a time.
#pragma once

#include "converters/kernel/holdings.h"
#include "converters/knowledge/short_names.h"
#include "converters/report/report.h"

struct tp_subject {
    struct tp_trace *trace;
    struct tp_summary summary;
    struct tp_report report;
    struct tp_holdings holdings;
    struct tp_kernel_set *kernel_names;
    // From a kernel's name to its struct tp_kernel_rows.
    struct tp_map rows;
    struct tp_table groups[2];
};

// All that the summary has of one kernel.
struct tp_kernel_rows {
    // With whole keys, by falling time.
    TP_ARRAY(const struct tp_row *) runs, trials;
    TP_ARRAY(const struct tp_row *) operators;
};

// Prints the cause and returns NULL if the input cannot be read.
struct tp_subject *tp_subject_open(const char *path, const struct tp_selection *selection);
// Accepts NULL.
void tp_subject_close(struct tp_subject *subject);

// One of report.kernels: that of this name, or else the only one that Inductor has merely numbered otherwise.
// May return NULL.
const struct tp_row *tp_counterpart_in(const struct tp_subject *subject, const char *name);
