#include "converters/util/diag.h"

#include "converters/util/characters.h"
#include "converters/util/progress.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 2, 0))) static void print(const char *prefix, const char *format,
                                                        va_list values)
{
    char message[4096];
    vsnprintf(message, sizeof message, format, values);
    char safe[TP_ESCAPE_GROWTH * sizeof message];
    tp_progress_erase();
    fprintf(stderr, "tpagent: %s%s\n", prefix, tp_escape_controls(message, safe));
}

#define PRINT(prefix, format)                                                                                \
    do {                                                                                                     \
        va_list values;                                                                                      \
        va_start(values, format);                                                                            \
        print(prefix, format, values);                                                                       \
        va_end(values);                                                                                      \
    } while (0)

int tp_error(const char *format, ...)
{
    PRINT("error: ", format);
    return TP_EXIT_FAILED;
}

int tp_usage_error(const char *format, ...)
{
    PRINT("error: ", format);
    return TP_EXIT_USAGE;
}

void tp_warn(const char *format, ...)
{
    PRINT("warning: ", format);
}

void tp_note(const char *format, ...)
{
    PRINT("", format);
}

const char *tp_plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}
