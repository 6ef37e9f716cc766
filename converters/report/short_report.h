#pragma once

#include <stdio.h>

// Prints the totals, losses and top kernels of one run of a trace, or why it cannot.
void tp_print_short_report(const char *trace_folder, const char *run_id, FILE *to);
