// The table of kernel runs that the csv and jsonl formats share. They differ only in how a cell is spelled.
#pragma once

#include "converters/formats/format.h"
#include "converters/util/buffer.h"

struct tp_table_syntax {
    // The first row names the columns. Otherwise each cell follows its column's name, as in a JSON object.
    bool has_header;
    const char *row_start;
    const char *row_end;
    // Stands for a value that was not observed.
    const char *absent;
    void (*write_text)(struct tp_buffer *out, const char *text);
};

int tp_export_table(struct tp_trace *trace, const struct tp_export_options *options,
                    const struct tp_table_syntax *syntax);
