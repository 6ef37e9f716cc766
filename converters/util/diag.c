#include "converters/util/diag.h"

#include "converters/util/characters.h"
#include "converters/util/progress.h"

#include <stdarg.h>
#include <stdio.h>

int tp_print_message(int exit_code, const char *prefix, const char *format, ...)
{
    char message[4096], safe[TP_ESCAPE_GROWTH * sizeof message];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    tp_progress_erase();
    fprintf(stderr, "tpagent: %s%s\n", prefix, tp_escape_controls(message, safe));
    return exit_code;
}

const char *tp_plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}
