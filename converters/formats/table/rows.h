// The tables of the csv and jsonl formats, which differ only in how they spell a row.
#pragma once

#include "converters/formats/format.h"

struct tp_table_syntax {
    // The first row names the columns. Otherwise each cell follows its column's name, as in a JSON object.
    bool has_header;
    const char *row_start;
    const char *row_end;
    // Stands for a value that was not observed.
    const char *absent;
    void (*write_text)(struct tp_buffer *out, const char *text);
};

void tp_write_rows(const struct tp_export *request, const struct tp_table_syntax *syntax);
