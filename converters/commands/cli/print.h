#pragma once

#include "converters/util/diag.h"

// Prints one line on standard output, with any control characters in it spelled out.
TP_PRINTF(1) void tp_print_line(const char *format, ...);
