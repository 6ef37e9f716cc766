#include "converters/findings/phrase.h"

enum {
    MAX_KIND_BYTES = 48,
    FUNCTION_WIDTH = 48,
    KERNEL_WIDTH = 64,
};

void tp_add_phrase(struct tp_phrases *phrases, const char *phrase)
{
    if (!phrase || !phrase[0])
        return;
    if (phrases->count == phrases->capacity) {
        phrases->capacity = 2 * phrases->count + 4;
        const char **items = tp_alloc(phrases->capacity, sizeof *items);
        for (size_t i = 0; i < phrases->count; i++)
            items[i] = phrases->items[i];
        tp_temporary((char *)items);
        phrases->items = items;
    }
    phrases->items[phrases->count++] = phrase;
}

const char *tp_concat(const char *first, const char *separator, const char *second)
{
    return tp_text("%s%s%s", first, first[0] && second[0] ? separator : "", second);
}

const char *tp_joined(const struct tp_phrases *phrases, const char *separator)
{
    struct tp_buffer text = {0};
    TP_EACH(phrase, *phrases)
        tp_buffer_printf(&text, "%s%s", text.size ? separator : "", *phrase);
    return tp_buffer_temporary(&text);
}

const char *tp_first_few(const struct tp_phrases *phrases, size_t shown)
{
    const char *first = tp_joined(
        &(struct tp_phrases){.items = phrases->items, .count = TP_MIN(phrases->count, shown)}, ", ");
    return phrases->count > shown ? tp_text("%s and %zu more", first, phrases->count - shown) : first;
}

const char *tp_quoted(const char *text)
{
    TP_FREED char *safe = tp_terminal_text(text);
    return tp_text(TP_QUOTE_MARK "%s" TP_QUOTE_MARK, safe);
}

const char *tp_short_kind(const char *name)
{
    size_t size = strnlen(name, MAX_KIND_BYTES);
    while (size && ((unsigned char)name[size] & 0xc0) == 0x80)
        size--;
    return name[size] ? tp_text("%.*s...", (int)size, name) : name;
}

const char *tp_quoted_call(const struct tp_call *call)
{
    if (tp_shown_call(call) != call)
        return tp_quoted(tp_shown_call(call)->function);
    const char *file = tp_short_file(call->file);
    if (call->line)
        return tp_text("%s (%s)", tp_quoted(call->function), tp_quoted(tp_text("%s:%u", file, call->line)));
    TP_FREED char *function =
        tp_unique_kernel_name(NULL, call->function[0] ? call->function : "?", FUNCTION_WIDTH);
    return tp_text("%s (%s)", tp_quoted(function), tp_quoted(file));
}

const char *tp_quoted_kernel(struct tp_kernel_set *others, const char *name)
{
    return tp_quoted(tp_temporary(tp_unique_kernel_name(others, name, KERNEL_WIDTH)));
}

const char *tp_quoted_line(const struct tp_call *call)
{
    const char *place = tp_quoted(tp_temporary(tp_call_text(call, false)));
    return call->source[0] ? tp_text("at %s: %s", place, tp_quoted(call->source)) : tp_text("at %s", place);
}

const char *tp_quoted_change(const struct tp_difference *change)
{
    return tp_text("%s: %s -> %s", tp_quoted(change->what), tp_quoted(change->before),
                   tp_quoted(change->after));
}

const char *tp_count_phrase(double count)
{
    if (count >= 100 && count < 1e18)
        return tp_text("%s", tp_count_figure((uint64_t)(count + 0.5)).text);
    return tp_text("%.3g", count);
}

const char *tp_counts_phrase(double before, double after)
{
    return tp_text("%s -> %s", tp_count_phrase(before), tp_count_phrase(after));
}

const char *tp_durations_phrase(double before_ns, double after_ns)
{
    return tp_text("%s -> %s", before_ns > 0 ? tp_duration_figure(before_ns).text : "0",
                   after_ns > 0 ? tp_duration_figure(after_ns).text : "0");
}

const char *tp_part_phrase(double change_ns, double whole_ns)
{
    if (fabs(change_ns) >= whole_ns)
        return tp_text("%s", tp_change_figure(change_ns).text);
    struct tp_figure whole = tp_duration_figure(whole_ns);
    const char *unit = strchr(whole.text, ' ');
    const char *point = strchr(whole.text, '.');
    double unit_ns = pow(1000, round(log10(whole_ns / fmax(strtod(whole.text, NULL), 1)) / 3));
    int decimals = point ? (int)(unit - point) - 1 : 0;
    bool negative = change_ns / unit_ns * pow(10, decimals) <= -0.5;
    return tp_text("%c%.*f%s", negative ? '-' : '+', decimals, fabs(change_ns) / unit_ns, unit);
}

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
