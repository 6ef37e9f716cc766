#include "converters/findings/owned_phrase.h"

#include "converters/knowledge/naming.h"
#include "converters/util/memory.h"
#include "converters/util/text.h"
#include "converters/util/units.h"

#include <math.h>

enum {
    FUNCTION_WIDTH = 48,
    KERNEL_WIDTH = 64,
};

void tp_add_owned_phrase(struct tp_owned_phrases *phrases, struct tp_buffer *phrase)
{
    if (phrase->size)
        TP_PUSH(phrases->list, tp_buffer_take(phrase));
}

void tp_phrases_release(struct tp_owned_phrases *phrases)
{
    for (size_t i = 0; i < phrases->list.count; i++)
        free(phrases->list.items[i]);
    free(phrases->list.items);
    *phrases = (struct tp_owned_phrases){0};
}

void tp_quote(struct tp_buffer *phrase, const char *text)
{
    char *safe = tp_terminal_text(text);
    tp_buffer_printf(phrase, TP_QUOTE_MARK "%s" TP_QUOTE_MARK, safe);
    free(safe);
}

void tp_quote_owned(struct tp_buffer *phrase, char *text)
{
    tp_quote(phrase, text);
    free(text);
}

void tp_quote_call(struct tp_buffer *phrase, const struct tp_call *call)
{
    const char *file = tp_base_name(call->file);
    tp_quote_owned(phrase, call->line ? tp_strdup(call->function)
                                      : tp_unique_kernel_name(NULL, call->function[0] ? call->function : "?",
                                                              FUNCTION_WIDTH));
    tp_buffer_text(phrase, " (");
    tp_quote_owned(phrase, call->line ? tp_sprintf("%s:%u", file, call->line) : tp_strdup(file));
    tp_buffer_char(phrase, ')');
}

void tp_quote_kernel(struct tp_buffer *phrase, struct tp_kernel_set *others, const char *name)
{
    tp_quote_owned(phrase, tp_unique_kernel_name(others, name, KERNEL_WIDTH));
}

void tp_quote_line(struct tp_buffer *phrase, const struct tp_call *call)
{
    tp_buffer_text(phrase, "at ");
    tp_quote_owned(phrase, tp_call_text(call, false));
    if (call->source[0]) {
        tp_buffer_text(phrase, ": ");
        tp_quote(phrase, call->source);
    }
}

void tp_quote_change(struct tp_buffer *phrase, const char *what, const char *before, const char *after)
{
    tp_quote(phrase, what);
    tp_buffer_text(phrase, ": ");
    tp_quote(phrase, before);
    tp_buffer_text(phrase, " -> ");
    tp_quote(phrase, after);
}

void tp_say_count(struct tp_buffer *phrase, double count)
{
    if (count >= 100 && count < 1e18)
        tp_buffer_text(phrase, tp_count_figure((uint64_t)(count + 0.5)).text);
    else
        tp_buffer_printf(phrase, "%.3g", count);
}

void tp_say_counts(struct tp_buffer *phrase, double before, double after)
{
    tp_say_count(phrase, before);
    tp_buffer_text(phrase, " -> ");
    tp_say_count(phrase, after);
}

void tp_say_durations(struct tp_buffer *phrase, double before_ns, double after_ns)
{
    tp_buffer_printf(phrase, "%s -> %s", before_ns > 0 ? tp_duration_figure(before_ns).text : "0",
                     after_ns > 0 ? tp_duration_figure(after_ns).text : "0");
}

void tp_say_part_of(struct tp_buffer *phrase, double change_ns, double whole_ns)
{
    if (fabs(change_ns) >= whole_ns) {
        tp_buffer_text(phrase, tp_change_figure(change_ns).text);
        return;
    }
    struct tp_figure whole = tp_duration_figure(whole_ns);
    const char *unit = strchr(whole.text, ' ');
    const char *point = strchr(whole.text, '.');
    double unit_ns = pow(1000, round(log10(whole_ns / fmax(strtod(whole.text, NULL), 1)) / 3));
    int decimals = point ? (int)(unit - point) - 1 : 0;
    bool negative = change_ns / unit_ns * pow(10, decimals) <= -0.5;
    tp_buffer_printf(phrase, "%c%.*f%s", negative ? '-' : '+', decimals, fabs(change_ns) / unit_ns, unit);
}

char *tp_phrase_plain(const char *phrase)
{
    struct tp_buffer plain = {0};
    for (; *phrase; phrase++)
        if (*phrase != TP_QUOTE_MARK[0])
            tp_buffer_char(&plain, *phrase);
    return tp_buffer_take(&plain);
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

void tp_phrase_markdown(struct tp_buffer *out, const char *phrase, bool in_table)
{
    for (bool quoted = false; *phrase; quoted = !quoted) {
        size_t size = strcspn(phrase, TP_QUOTE_MARK);
        if (quoted)
            write_code_span(out, phrase, size, in_table);
        else
            tp_buffer_add(out, phrase, size);
        phrase += size + (phrase[size] != '\0');
    }
}
