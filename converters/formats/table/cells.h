// The cells of a table, as the csv and jsonl formats spell them. One thread at a time.
#pragma once

#include "converters/profile/names.h"
#include "converters/trace/contents.h"
#include "converters/trace/entries.h"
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

// Where cells go. The header is written by the code that writes a row, so the two cannot disagree.
struct tp_cells {
    const struct tp_table_syntax *syntax;
    struct tp_buffer *out;
    bool names_only;
    // The next cell is the row's first.
    bool at_start;
};

// True if the caller is to write the value.
bool tp_begin_cell(struct tp_cells *cells, const char *name, bool present);
// An empty text is absent.
void tp_text_cell(struct tp_cells *cells, const char *name, const char *text);
void tp_number_cell(struct tp_cells *cells, const char *name, bool present, int64_t value);
void tp_flag_cell(struct tp_cells *cells, const char *name, bool present, bool value);

// run, host, pid and rank.
void tp_process_cells(struct tp_cells *cells, const struct tp_process *process);
// file, line and function. call may be NULL.
void tp_call_cells(struct tp_cells *cells, const struct tp_call *call);
// nvtx. range may be NULL.
void tp_range_cell(struct tp_cells *cells, const struct tp_range *range);

// Stands in for a process while a header is written.
extern const struct tp_process tp_no_process;
