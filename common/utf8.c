#include "common/utf8.h"

size_t tp_utf8_encode(uint32_t character, char bytes[TP_MAX_UTF8_BYTES])
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    if (character == 0 || character > TP_LAST_CHARACTER)
        character = '?';
    unsigned extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    bytes[0] = (char)(lead[extra] | character >> 6 * extra);
    for (unsigned i = 1; i <= extra; i++)
        bytes[i] = (char)(0x80 | (character >> 6 * (extra - i) & 0x3f));
    return extra + 1;
}

void tp_utf8_repair(char *text)
{
    while (*text) {
        uint32_t character;
        size_t length = tp_utf8_decode(text, TP_MAX_UTF8_BYTES, &character);
        if (length)
            text += length;
        else
            *text++ = '?';
    }
}
