#include "agent/core/utf8.h"

enum {
    LAST_CHARACTER = 0x10ffff,
};

static unsigned continuation_bytes(uint32_t character)
{
    return (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
}

size_t tp_utf8_encode(uint32_t character, char bytes[TP_MAX_UTF8_BYTES])
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    if (character == 0 || character > LAST_CHARACTER)
        character = '?';
    unsigned extra = continuation_bytes(character);
    bytes[0] = (char)(lead[extra] | character >> 6 * extra);
    for (unsigned i = 1; i <= extra; i++)
        bytes[i] = (char)(0x80 | (character >> 6 * (extra - i) & 0x3f));
    return extra + 1;
}

// The length of the multi-byte character at text, or 0 if it is invalid.
static size_t valid_length(const unsigned char *text)
{
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    unsigned extra = 1 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t character = text[0] & 0x3fU >> extra;
    for (unsigned i = 1; i <= extra; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (text[i] & 0x3f);
    }
    int is_surrogate = character >= 0xd800 && character <= 0xdfff;
    return continuation_bytes(character) == extra && character <= LAST_CHARACTER && !is_surrogate ? extra + 1
                                                                                                  : 0;
}

void tp_utf8_repair(char *text)
{
    while (*text) {
        size_t length = (unsigned char)*text < 0x80 ? 1 : valid_length((const unsigned char *)text);
        if (length)
            text += length;
        else
            *text++ = '?';
    }
}
