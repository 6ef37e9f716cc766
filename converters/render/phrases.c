#include "converters/render/phrases.h"

const char *tp_plain(const char *phrase)
{
    struct tp_buffer plain = {0};
    for (; *phrase; phrase++)
        if (*phrase != TP_QUOTE_MARK[0])
            tp_buffer_char(&plain, *phrase);
    return tp_buffer_temporary(&plain);
}

static void write_code_span(struct tp_buffer *out, const char *text, size_t size, bool in_table)
{
    size_t fence = 1;
    for (size_t i = 0, run = 0; i < size; i++) {
        run = text[i] == '`' ? run + 1 : 0;
        fence = TP_MAX(fence, run + 1);
    }
    for (size_t i = 0; i < fence; i++)
        tp_buffer_char(out, '`');
    tp_buffer_text(out, fence > 1 || !size ? " " : "");
    for (size_t i = 0; i < size; i++) {
        // A table is split into cells before its code spans are found.
        tp_buffer_text(out, in_table && text[i] == '|' ? "\\" : "");
        tp_buffer_char(out, text[i]);
    }
    tp_buffer_text(out, fence > 1 ? " " : "");
    for (size_t i = 0; i < fence; i++)
        tp_buffer_char(out, '`');
}

const char *tp_markdown(const char *phrase, bool in_table)
{
    struct tp_buffer out = {0};
    for (bool quoted = false; *phrase; quoted = !quoted) {
        size_t size = strcspn(phrase, TP_QUOTE_MARK);
        if (quoted)
            write_code_span(&out, phrase, size, in_table);
        else
            tp_buffer_add(&out, phrase, size);
        phrase += size + (phrase[size] != '\0');
    }
    return tp_buffer_temporary(&out);
}
