#include "converters/commands/cli/print.h"

#include "converters/util/memory.h"
#include "converters/util/text.h"

#include <stdio.h>

void tp_print_line(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = tp_vsprintf(format, values);
    va_end(values);
    char *safe = tp_terminal_text(text);
    puts(safe);
    free(safe);
    free(text);
}
