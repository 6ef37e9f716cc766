#include "converters/render/page.h"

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

// Takes out the middle, since names that begin alike often differ at the end.
static const char *fit(const char *raw, size_t width)
{
    const char *text = tp_temporary(tp_terminal_text(raw));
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
    return tp_text("%.*s" ELLIPSIS "%s", (int)head, text, text + tail);
}

static const char *fit_kernel(const struct tp_page *page, const char *name, size_t width)
{
    return tp_temporary(tp_unique_kernel_name(page->kernels, name, width));
}

const char *tp_page_kernel_name(const struct tp_page *page, const char *name)
{
    size_t room = page->width - 2 * (size_t)CONTINUATION_INDENT;
    return fit_kernel(page, name, TP_MIN(room, (size_t)NAME_WIDTH_IN_TEXT));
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
    if (!page)
        return;
    va_list arguments;
    va_start(arguments, format);
    TP_FREED char *raw = tp_vsprintf(format, arguments);
    va_end(arguments);
    TP_FREED char *text = tp_terminal_text(raw);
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
}

void tp_page_blank(struct tp_page *page)
{
    tp_buffer_char(&page->text, '\n');
}

void tp_page_section(struct tp_page *page, const char *heading)
{
    tp_page_blank(page);
    tp_page_line(page, TP_STYLE_HEADING, "%s", heading);
}

// Fits the cells, and returns the number of columns that have room.
static size_t lay_out(const struct tp_page *page, struct tp_page_row *rows, size_t count, size_t *widths)
{
    size_t label_width = 0;
    TP_EACH_IN(row, rows, count)
        if (row->is_kernel || row->indent)
            label_width = TP_MAX(label_width, row->indent + strnlen(row->cells[0], page->width));
    label_width = TP_MAX((size_t)MIN_LABEL_WIDTH,
                         TP_MIN(label_width, TP_MIN(page->width / 2, (size_t)MIN_KERNEL_WIDTH)));
    size_t column = 1, left = page->width;
    for (; column < rows->cell_count; column++) {
        TP_EACH_IN(row, rows, count) {
            row->cells[column] = column < row->cell_count ? fit(row->cells[column], SIZE_MAX) : "";
            widths[column] = TP_MAX(widths[column], width_of(row->cells[column]));
        }
        if (widths[column] + COLUMN_GAP + label_width > left)
            break;
        left -= widths[column] + COLUMN_GAP;
    }
    TP_EACH_IN(row, rows, count) {
        size_t indent = TP_MIN(row->indent, left - MIN_LABEL_WIDTH), room = left - indent;
        const char *label = row->is_kernel ? fit_kernel(page, row->cells[0], room) : fit(row->cells[0], room);
        row->cells[0] = tp_text("%*s%s", (int)indent, "", label);
        widths[0] = TP_MAX(widths[0], width_of(row->cells[0]));
    }
    return column;
}

static void write_below(struct tp_page *page, const struct tp_page_row *row)
{
    static const char top[] = "top kernel ";
    size_t room = page->width - CONTINUATION_INDENT;
    if (row->remark)
        tp_page_line(page, TP_STYLE_FAINT, "%*s%s", CONTINUATION_INDENT, "", row->remark);
    for (size_t i = 0; i < TP_COUNT(row->details); i++) {
        const char *detail = row->details[i] ? fit(row->details[i], room) : "";
        if (detail[0])
            add_line(page, TP_STYLE_FAINT, CONTINUATION_INDENT, detail, strlen(detail));
    }
    if (row->top_kernel)
        tp_page_line(page, TP_STYLE_FAINT, "%*s%s%s", CONTINUATION_INDENT, "", top,
                     fit_kernel(page, row->top_kernel, room - strlen(top)));
}

void tp_page_table(struct tp_page *page, struct tp_page_row *rows, size_t count)
{
    size_t widths[TP_MAX_COLUMNS] = {0};
    size_t columns = lay_out(page, rows, count, widths);
    TP_EACH_IN(row, rows, count) {
        TP_SCOPED(tp_buffer) line = {0};
        tp_buffer_printf(&line, "%s%*s", row->cells[0], (int)(widths[0] - width_of(row->cells[0])), "");
        for (size_t i = 1; i < columns; i++)
            tp_buffer_printf(&line, "%*s%s", (int)(widths[i] + COLUMN_GAP - width_of(row->cells[i])), "",
                             row->cells[i]);
        add_line(page, row == rows ? TP_STYLE_HEADING : row->style, 0, line.data, line.size);
        write_below(page, row);
    }
}
