// The run that `tpagent kernel` or `tpagent view` looks at closely: its report, its rows by kernel, and the
// code that only its traces hold. One thread at a time.
#pragma once

#include "converters/kernel/code_index.h"
#include "converters/report/report.h"

// Start with source_folder alone, which may be NULL.
struct tp_kernel_input {
    const char *source_folder;
    struct tp_trace *trace;
    struct tp_summary summary;
    struct tp_report report;
    struct tp_code_index code;
    struct tp_kernel_set *kernel_names;
    // For tp_rows_of_kernel. An autotuner's trials are apart from the other runs. Operators are by phase,
    // module, operator, inputs and line, in the steps that have them.
    struct tp_table runs;
    struct tp_table trials;
    struct tp_table operators;
    // The run to compare with, or NULL. It has no source_folder: today's source says nothing of that run's.
    struct tp_kernel_input *base;
};

// paths is [BASE] INPUT. Prints the cause and returns false on failure. Release it whatever the result.
bool tp_kernel_input_open(struct tp_kernel_input *input, const char *const *paths, size_t count,
                          const struct tp_selection *selection);
void tp_kernel_input_release(struct tp_kernel_input *input);

// A part of one of those tables, by falling time. It borrows the rows, and is not released.
struct tp_table tp_rows_of_kernel(const struct tp_table *table, const char *kernel);
