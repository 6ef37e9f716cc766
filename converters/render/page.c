#include "converters/render/page.h"

#include "converters/util/text.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_WIDTH = 120,
    MIN_WIDTH = 30,
    MIN_LABEL_WIDTH = 20,
    // Long kernel names in less room than this cannot be told apart by eye.
    MIN_KERNEL_WIDTH = 40,
    NAME_WIDTH_IN_TEXT = 64,
    COLUMN_GAP = 2,
    CONTINUATION_INDENT = 4,
};

#define ELLIPSIS "..."

struct tp_page tp_page_for(FILE *stream)
{
    const char *columns = getenv("COLUMNS");
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    long width = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;
    if (width <= 0 && ioctl(fileno(stream), TIOCGWINSZ, &size) == 0)
        width = size.ws_col;
    return (struct tp_page){.width = width > 0 ? (size_t)TP_MAX(width, MIN_WIDTH) : DEFAULT_WIDTH,
                            .color = isatty(fileno(stream)) && !(no_color && no_color[0]) &&
                                     !(terminal && strcmp(terminal, "dumb") == 0)};
}

void tp_page_print(struct tp_page *page, FILE *stream)
{
    fputs(tp_buffer_string(&page->text), stream);
    tp_buffer_release(&page->text);
    tp_kernel_set_free(page->kernels);
}

// The bytes of the longest start of text that fits limit cells. Adds the cells that it takes to used.
static size_t fitting_bytes(const char *text, size_t limit, size_t *used)
{
    size_t length = 0;
    for (size_t cells = 0; text[length];) {
        uint32_t character = 0;
        size_t size = tp_utf8_decode(text + length, strnlen(text + length, 4), &character);
        // East Asian scripts and emoji. Counting a few narrow ones as wide only leaves a line short.
        size_t width =
            (character >= 0x1100 && character < 0x1160) || (character >= 0x2e80 && character != 0xfffd) ? 2
                                                                                                        : 1;
        if (cells + width > limit)
            break;
        cells += width;
        *used += width;
        length += size ? size : 1;
    }
    return length;
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    fitting_bytes(text, SIZE_MAX, &width);
    return width;
}

// Takes out the middle, since names that begin alike often differ at the end. Frees text.
static char *cut_to(char *text, size_t width)
{
    size_t whole = width_of(text);
    if (whole <= width)
        return text;
    size_t room = width - strlen(ELLIPSIS);
    size_t used = 0;
    size_t head = fitting_bytes(text, room - room / 3, &used);
    size_t skipped = 0;
    size_t tail = fitting_bytes(text, whole - (room - used), &skipped);
    if (whole - skipped > room - used)
        tail += fitting_bytes(text + tail, 2, &skipped);
    char *cut = tp_sprintf("%.*s" ELLIPSIS "%s", (int)head, text, text + tail);
    free(text);
    return cut;
}

static char *fit(const char *text, size_t width)
{
    return cut_to(tp_terminal_text(text), width);
}

char *tp_page_kernel_name(const struct tp_page *page, const char *name)
{
    size_t room = page ? page->width - 2 * (size_t)CONTINUATION_INDENT : SIZE_MAX;
    return tp_unique_kernel_name(page ? page->kernels : NULL, name, TP_MIN(room, (size_t)NAME_WIDTH_IN_TEXT));
}

static void add_line(struct tp_page *page, enum tp_style style, size_t indent, const char *text, size_t size)
{
    static const char *const codes[] = {
        [TP_STYLE_HEADING] = "1", [TP_STYLE_FAINT] = "2", [TP_STYLE_ALERT] = "31"};
    while (size && text[size - 1] == ' ')
        size--;
    bool styled = page->color && style != TP_STYLE_PLAIN;
    if (styled)
        tp_buffer_printf(&page->text, "\033[%sm", codes[style]);
    tp_buffer_printf(&page->text, "%*s%.*s%s\n", (int)indent, "", (int)size, text, styled ? "\033[0m" : "");
}

void tp_page_line(struct tp_page *page, enum tp_style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *raw = tp_vsprintf(format, arguments);
    va_end(arguments);
    char *text = tp_terminal_text(raw);
    size_t margin = TP_MIN(strspn(text, " "), (size_t)MIN_WIDTH / 3);
    size_t indent = margin;
    for (const char *rest = text + margin; *rest; indent = margin + CONTINUATION_INDENT) {
        size_t used = 0;
        size_t size = fitting_bytes(rest, page->width - indent, &used);
        const char *space = rest[size] ? memrchr(rest, ' ', size + 1) : NULL;
        size = space && space > rest ? (size_t)(space - rest) : size;
        add_line(page, style, indent, rest, size);
        rest += size + strspn(rest + size, " ");
    }
    free(text);
    free(raw);
}

void tp_page_blank(struct tp_page *page)
{
    tp_buffer_char(&page->text, '\n');
}

struct tp_table_row *tp_text_row(struct tp_text_table *table, const char *const *cells)
{
    struct tp_table_row *row = TP_APPEND(table->rows);
    for (size_t i = 0; i < TP_MAX_COLUMNS && cells[i]; i++)
        row->cells[i] = i ? tp_terminal_text(cells[i]) : tp_strdup(cells[i]);
    row->style = table->rows.count == 1 ? TP_STYLE_HEADING : TP_STYLE_PLAIN;
    return row;
}

// Fits the labels, and returns the number of columns that have room.
static size_t lay_out(const struct tp_page *page, struct tp_text_table *table, size_t widths[TP_MAX_COLUMNS])
{
    size_t columns = 1;
    size_t left = page->width;
    size_t label_width = MIN_LABEL_WIDTH;
    for (size_t i = 0; i < table->rows.count; i++) {
        struct tp_table_row *row = &table->rows.items[i];
        row->is_kernel |= table->kernel_labels && i;
        if (row->is_kernel || row->indent)
            label_width = TP_MAX(label_width, row->indent + strnlen(row->cells[0], page->width));
    }
    label_width = TP_MAX((size_t)MIN_LABEL_WIDTH,
                         TP_MIN(label_width, TP_MIN(page->width / 2, (size_t)MIN_KERNEL_WIDTH)));
    for (; columns < TP_MAX_COLUMNS && table->rows.items[0].cells[columns]; columns++) {
        for (size_t i = 0; i < table->rows.count; i++)
            widths[columns] = TP_MAX(widths[columns], width_of(table->rows.items[i].cells[columns]));
        if (widths[columns] + COLUMN_GAP + label_width > left)
            break;
        left -= widths[columns] + COLUMN_GAP;
    }
    for (size_t i = 0; i < table->rows.count; i++) {
        struct tp_table_row *row = &table->rows.items[i];
        size_t indent = TP_MIN(row->indent, left - MIN_LABEL_WIDTH);
        char *fitted = row->is_kernel ? tp_unique_kernel_name(page->kernels, row->cells[0], left - indent)
                                      : fit(row->cells[0], left - indent);
        free(row->cells[0]);
        row->cells[0] = tp_sprintf("%*s%s", (int)indent, "", fitted);
        free(fitted);
        widths[0] = TP_MAX(widths[0], width_of(row->cells[0]));
    }
    return columns;
}

void tp_page_table(struct tp_page *page, struct tp_text_table *table)
{
    size_t widths[TP_MAX_COLUMNS] = {0};
    size_t columns = lay_out(page, table, widths);
    struct tp_buffer line = {0};
    for (size_t i = 0; i < table->rows.count; i++) {
        struct tp_table_row *row = &table->rows.items[i];
        line.size = 0;
        tp_buffer_printf(&line, "%s%*s", row->cells[0], (int)(widths[0] - width_of(row->cells[0])), "");
        for (size_t k = 1; k < columns; k++)
            tp_buffer_printf(&line, "%*s%s", (int)(widths[k] + COLUMN_GAP - width_of(row->cells[k])), "",
                             row->cells[k]);
        add_line(page, row->style, 0, line.data, line.size);
        if (row->remark)
            tp_page_line(page, TP_STYLE_FAINT, "%*s%s", CONTINUATION_INDENT, "", row->remark);
        free(row->remark);
        for (size_t k = 0; k < TP_COUNT(row->details); k++) {
            char *detail = fit(row->details[k] ? row->details[k] : "", page->width - CONTINUATION_INDENT);
            if (detail[0])
                add_line(page, TP_STYLE_FAINT, CONTINUATION_INDENT, detail, strlen(detail));
            free(detail);
            free(row->details[k]);
        }
        if (row->top_kernel) {
            static const char before[] = "top kernel ";
            char *name = tp_unique_kernel_name(page->kernels, row->top_kernel,
                                               page->width - CONTINUATION_INDENT - strlen(before));
            tp_page_line(page, TP_STYLE_FAINT, "%*s%s%s", CONTINUATION_INDENT, "", before, name);
            free(name);
        }
        for (size_t k = 0; k < TP_MAX_COLUMNS; k++)
            free(row->cells[k]);
    }
    tp_buffer_release(&line);
    free(table->rows.items);
    *table = (struct tp_text_table){0};
}
