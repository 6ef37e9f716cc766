#include "converters/util/characters.h"

#include <stdio.h>
#include <string.h>

size_t tp_utf8_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

bool tp_is_control(uint32_t character)
{
    return character < ' ' || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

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
