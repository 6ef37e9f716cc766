// Text for a terminal: lines and tables that fit its width. Whatever bytes it is given stay plain text.
#pragma once

#include "converters/knowledge/short_names.h"
#include "converters/util/buffer.h"
#include "converters/util/memory.h"

#include <stdbool.h>
#include <stdio.h>

enum tp_style {
    TP_STYLE_PLAIN,
    TP_STYLE_HEADING,
    TP_STYLE_FAINT,
    TP_STYLE_ALERT,
};

struct tp_page {
    struct tp_buffer text;
    size_t width;
    bool color;
    // The kernels that its shortened names must tell apart, or NULL. The page frees them.
    struct tp_kernel_set *kernels;
};

// Takes its width and colour from the stream, COLUMNS and NO_COLOR.
struct tp_page tp_page_for(FILE *stream);
// Also releases the page.
void tp_page_print(struct tp_page *page, FILE *stream);

// A line that is too long continues below, indented.
TP_PRINTF(3) void tp_page_line(struct tp_page *page, enum tp_style style, const char *format, ...);
void tp_page_blank(struct tp_page *page);
// A kernel's name for use in a sentence, which the caller frees. page may be NULL.
char *tp_page_kernel_name(const struct tp_page *page, const char *name);

enum {
    TP_MAX_COLUMNS = 12,
};

// The first column is a label, which gets the width that the others leave. They are aligned right.
struct tp_table_row {
    char *cells[TP_MAX_COLUMNS];
    // Printed below the row, on as many lines as it takes. It may be NULL, and the table frees it.
    char *remark;
    // The same, below that, but each is cut to one line.
    char *details[3];
    // Named below those, as its "top kernel". May be NULL.
    const char *top_kernel;
    enum tp_style style;
    // Blanks before the label, and whether it is a kernel's name, in a table of other labels.
    size_t indent;
    bool is_kernel;
};

struct tp_text_table {
    // The first row has the headings. On a narrow page, columns go from the right.
    TP_ARRAY(struct tp_table_row) rows;
    // Labels are shortened as C++ names are.
    bool kernel_labels;
};

// cells ends with NULL. Returns the row, which holds until the next is added.
struct tp_table_row *tp_text_row(struct tp_text_table *table, const char *const *cells);
// Also releases the table.
void tp_page_table(struct tp_page *page, struct tp_text_table *table);
