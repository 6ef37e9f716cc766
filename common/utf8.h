// UTF-8, whatever the program's locale. Callable from any thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TP_MAX_UTF8_BYTES = 4,
    TP_LAST_CHARACTER = 0x10ffff,
};

// The length of the character that begins the size bytes at text, or 0 if it is malformed. Reads no further
// than a NUL.
static inline size_t tp_utf8_decode(const char *text, size_t size, uint32_t *character)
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
    if (value < smallest[length] || value > TP_LAST_CHARACTER || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

// Whether a terminal or a reader of lines would act on it: C0, C1, line separators and direction overrides.
static inline bool tp_is_control(uint32_t character)
{
    return character < ' ' || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

// Returns the number of bytes written. NUL and numbers beyond Unicode become '?'.
size_t tp_utf8_encode(uint32_t character, char bytes[TP_MAX_UTF8_BYTES]);

// Overwrites each malformed byte with '?'. Valid text is not written to.
void tp_utf8_repair(char *text);
