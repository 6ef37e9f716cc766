// A table that is described once, and comes out as text, as Markdown or as an array of JSON objects.
//
//     tp_sheet_begin(sheet, "shapes");
//     TP_EACH(row, shapes.rows) {
//         if (!tp_sheet_top_row(sheet, row->sum.ns))
//             continue;
//         tp_sheet_text(sheet, "Kernel", "name", row->key.kernel);
//         tp_sheet_duration(sheet, "Total", "total_ns", row->stats.total_ns);
//     }
//     tp_sheet_end(sheet);
//
// A cell with a heading is a column, and one with a key is a member of the row's object. It may have both.
// Other members can go straight into sheet->json, where that is set. Texts must last until the table ends.
#pragma once

#include "converters/render/page.h"
#include "converters/util/json.h"

// Set one of the first three members, and zero the rest. A sheet may write several tables in turn.
struct tp_sheet {
    struct tp_page *page;
    struct tp_buffer *markdown;
    struct tp_json *json;
    // The most rows that tp_sheet_top_row gives a table, or 0 for all.
    size_t top;
    // The rows that it gave and left out in the latest table.
    size_t shown;
    size_t hidden;
    double hidden_ns;
    // The one that was begun last. Its members beside the cells are for a terminal, as are the notes, which
    // go below the table and may be NULL.
    struct tp_page_row row;
    const char *notes[2];

    bool has_row;
    bool is_sample;
    size_t depth;
    bool is_figure[TP_MAX_COLUMNS];
    // The first has the headings.
    TP_ARRAY(struct tp_page_row) rows;
};

// Within a row, this begins a table of its parts: indented rows, or an array in its object.
void tp_sheet_begin(struct tp_sheet *sheet, const char *key);
void tp_sheet_end(struct tp_sheet *sheet);

// Each begins a row, and ends the one before. The second returns false instead if the table has its top rows.
void tp_sheet_row(struct tp_sheet *sheet);
bool tp_sheet_top_row(struct tp_sheet *sheet, double ns);
// For a table that shows its headings even without rows. If this is true, describe any row: only its headings
// are kept.
bool tp_sheet_needs_headings(struct tp_sheet *sheet);

// The user's text. NULL is empty, or null.
void tp_sheet_text(struct tp_sheet *sheet, const char *heading, const char *key, const char *text);
// A label that is a kernel's name.
void tp_sheet_kernel(struct tp_sheet *sheet, const char *heading, const char *key, const char *name);
// See findings/phrase.h.
void tp_sheet_phrase(struct tp_sheet *sheet, const char *heading, const char *key, const char *phrase);
void tp_sheet_count(struct tp_sheet *sheet, const char *heading, const char *key, uint64_t count);
void tp_sheet_bytes(struct tp_sheet *sheet, const char *heading, const char *key, uint64_t bytes);
void tp_sheet_duration(struct tp_sheet *sheet, const char *heading, const char *key, uint64_t ns);
// These three are fractional in JSON, where a share and a part are from 0 to 1. NAN gives "-" or null.
void tp_sheet_mean_duration(struct tp_sheet *sheet, const char *heading, const char *key, double ns);
void tp_sheet_share(struct tp_sheet *sheet, const char *heading, const char *key, double share);
void tp_sheet_part(struct tp_sheet *sheet, const char *heading, const char *key, double part, double whole);
// A figure that the caller has put into words, which are copied. JSON has the value, or null for NAN.
void tp_sheet_figure(struct tp_sheet *sheet, const char *heading, const char *key, double value,
                     const char *words);
