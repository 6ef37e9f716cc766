#include "converters/util/characters.h"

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
