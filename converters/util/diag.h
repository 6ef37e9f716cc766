// Exit codes, and messages on standard error. Each message is one line that begins "tpagent: ", whatever
// bytes its arguments hold. Callable from any thread.
#pragma once

enum tp_exit_code {
    TP_EXIT_OK = 0,
    TP_EXIT_FAILED = 1,
    TP_EXIT_USAGE = 2,
    TP_EXIT_REGRESSION = 3,
};

#define TP_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Both print an error. They return TP_EXIT_FAILED and TP_EXIT_USAGE, for a command to return in turn.
TP_PRINTF(1) int tp_error(const char *format, ...);
TP_PRINTF(1) int tp_usage_error(const char *format, ...);

TP_PRINTF(1) void tp_warn(const char *format, ...);
TP_PRINTF(1) void tp_note(const char *format, ...);

// "" for 1, else "s".
const char *tp_plural(unsigned long long count);
