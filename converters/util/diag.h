// Exit codes, and messages on standard error. Each message is one line that begins "tpagent: ", whatever
// bytes its arguments hold. Callable from any thread.
#pragma once

enum tp_exit_code {
    TP_EXIT_OK = 0,
    TP_EXIT_FAILED = 1,
    TP_EXIT_USAGE = 2,
    TP_EXIT_REGRESSION = 3,
    TP_EXIT_INCONCLUSIVE = 4,
};

#define TP_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define TP_ESCAPE_GROWTH 4

// Writes text on one line, with control characters and malformed bytes spelled as \n, \x1b or \u202e.
// Returns safe, which must be TP_ESCAPE_GROWTH times as large as text.
char *tp_escape_controls(const char *text, char *safe);

// Returns exit_code, for a command to return in turn. It allocates nothing.
TP_PRINTF(3) int tp_print_message(int exit_code, const char *prefix, const char *format, ...);

#define tp_error(...) tp_print_message(TP_EXIT_FAILED, "error: ", __VA_ARGS__)
#define tp_usage_error(...) tp_print_message(TP_EXIT_USAGE, "error: ", __VA_ARGS__)
#define tp_warn(...) ((void)tp_print_message(TP_EXIT_OK, "warning: ", __VA_ARGS__))
#define tp_note(...) ((void)tp_print_message(TP_EXIT_OK, "", __VA_ARGS__))

// "" for 1, else "s".
const char *tp_plural(unsigned long long count);
