#include "converters/util/diag.h"

#include "common/utf8.h"
#include "converters/util/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *tp_escape_controls(const char *text, char *safe)
{
    char *next = safe;
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character;
        size_t length = tp_utf8_decode(text, (size_t)(end - text), &character);
        if (length && !tp_is_control(character))
            next = mempcpy(next, text, length);
        else if (character == '\n')
            next = stpcpy(next, "\\n");
        else
            next += sprintf(next, length > 1 ? "\\u%04x" : "\\x%02x", character);
        text += length ? length : 1;
    }
    *next = '\0';
    return safe;
}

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
