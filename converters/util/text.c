#include "converters/util/text.h"

#include "converters/util/buffer.h"
#include "converters/util/memory.h"

char *tp_valid_utf8(const char *text)
{
    struct tp_buffer valid = {0};
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character;
        size_t length = tp_utf8_decode(text, (size_t)(end - text), &character);
        if (length)
            tp_buffer_add(&valid, text, length);
        else
            tp_buffer_text(&valid, TP_REPLACEMENT_CHARACTER);
        text += length ? length : 1;
    }
    return tp_buffer_take(&valid);
}

char *tp_terminal_text(const char *text)
{
    return tp_escape_controls(text, tp_alloc(strlen(text) + 1, TP_ESCAPE_GROWTH));
}
