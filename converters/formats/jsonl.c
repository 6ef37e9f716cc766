// Kernel runs as JSON, one object to a line.
#include "converters/formats/table/rows.h"
#include "converters/util/json.h"

static void write_text(struct tp_buffer *out, const char *text)
{
    tp_json_string(&(struct tp_json){.out = out}, NULL, text);
}

static int export_jsonl(struct tp_trace *trace, const struct tp_export_options *options)
{
    static const struct tp_table_syntax syntax = {
        .row_start = "{", .row_end = "}\n", .absent = "null", .write_text = write_text};
    return tp_export_table(trace, options, &syntax);
}

const struct tp_format tp_format_jsonl = {export_jsonl};
