// Kernel runs as CSV, one to a line.
#include "converters/formats/table/rows.h"
#include "converters/util/text.h"

// A spreadsheet would run it as a formula, quoted or not. A leading apostrophe counts too, so that removing
// one apostrophe always gives the text back.
static bool needs_apostrophe(const char *text)
{
    const char *first = text + strspn(text, " ");
    return text[0] == '\'' || (*first && strchr("=+-@", *first));
}

static void write_text(struct tp_buffer *out, const char *text)
{
    char *line = tp_terminal_text(text);
    tp_buffer_text(out, needs_apostrophe(line) ? "\"'" : "\"");
    for (const char *at = line; *at; at++) {
        if (*at == '"')
            tp_buffer_char(out, '"');
        tp_buffer_char(out, *at);
    }
    tp_buffer_char(out, '"');
    free(line);
}

static int export_csv(struct tp_trace *trace, const struct tp_export_options *options)
{
    static const struct tp_table_syntax syntax = {
        .has_header = true, .row_start = "", .row_end = "\n", .absent = "", .write_text = write_text};
    return tp_export_table(trace, options, &syntax);
}

const struct tp_format tp_format_csv = {export_csv};
