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

const char *tp_findings_markdown(const struct tp_finding_list *findings)
{
    struct tp_buffer out = {0};
    TP_EACH(finding, findings->list) {
        tp_buffer_printf(&out, "- %s\n", finding->title);
        for (size_t i = 0; i < finding->details.count && (!i || finding == findings->list.items); i++)
            tp_buffer_printf(&out, "  - %s\n", finding->details.items[i]);
        if (finding->place)
            tp_buffer_printf(&out, "  - %s\n", finding->place);
    }
    return tp_markdown(tp_buffer_temporary(&out), false);
}

void tp_finding_words_json(struct tp_json *json, const struct tp_finding *finding)
{
    tp_json_string(json, "title", tp_plain(finding->title));
    tp_json_array(json, "details");
    TP_EACH(detail, finding->details)
        tp_json_string(json, NULL, tp_plain(*detail));
    tp_json_end_array(json);
}
