// Kernel runs as JSON, one object to a line.
#include "converters/formats/table/rows.h"
#include "converters/util/json.h"

static void write_text(struct tp_buffer *out, const char *text)
{
    tp_json_string(&(struct tp_json){.out = out}, NULL, text);
}

static void write_jsonl(const struct tp_export *request)
{
    static const struct tp_table_syntax syntax = {
        .row_start = "{", .row_end = "}\n", .absent = "null", .write_text = write_text};
    tp_write_rows(request, &syntax);
}

const struct tp_format tp_format_jsonl = {.write = write_jsonl};
