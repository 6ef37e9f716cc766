// Kernel runs as CSV, one to a line.
#include "converters/formats/table/rows.h"

// A spreadsheet would run it as a formula, quoted or not. A leading apostrophe counts too, so that removing
// one apostrophe always gives the text back.
static bool needs_apostrophe(const char *text)
{
    const char *first = text + strspn(text, " ");
    return text[0] == '\'' || (*first && strchr("=+-@", *first));
}

static void write_text(struct tp_buffer *out, const char *text)
{
    TP_FREED char *line = tp_terminal_text(text);
    tp_buffer_text(out, needs_apostrophe(line) ? "\"'" : "\"");
    for (const char *at = line; *at; at++) {
        if (*at == '"')
            tp_buffer_char(out, '"');
        tp_buffer_char(out, *at);
    }
    tp_buffer_char(out, '"');
}

static void write_csv(const struct tp_export *request)
{
    static const struct tp_table_syntax syntax = {
        .has_header = true, .row_start = "", .row_end = "\n", .absent = "", .write_text = write_text};
    tp_write_rows(request, &syntax);
}

const struct tp_format tp_format_csv = {.write = write_csv};
