// Text for a terminal: lines and tables that fit its width. Whatever bytes it is given stay plain text.
#pragma once

#include "converters/knowledge/short_names.h"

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

// A line that is too long continues below, indented. Does nothing if page is NULL.
TP_PRINTF(3) void tp_page_line(struct tp_page *page, enum tp_style style, const char *format, ...);
void tp_page_blank(struct tp_page *page);
// A heading after a blank line.
void tp_page_section(struct tp_page *page, const char *heading);
// A kernel's name for use in a sentence, as temporary text.
const char *tp_page_kernel_name(const struct tp_page *page, const char *name);

enum {
    TP_MAX_COLUMNS = 12,
};

struct tp_page_row {
    // The first is a label, which gets the width that the others leave. They are aligned right.
    const char *cells[TP_MAX_COLUMNS];
    size_t cell_count;
    // The label's blanks, and whether it is shortened as a kernel's name.
    size_t indent;
    bool is_kernel;
    enum tp_style style;
    // Below the row: a remark on as many lines as it takes, details that are cut to one line each, and a
    // kernel's name. Each may be NULL.
    const char *remark;
    const char *details[3];
    const char *top_kernel;
};

// For sheet.h, through which tables are described. The first row has the headings, and the cells are
// overwritten. On a narrow page, columns go from the right.
void tp_page_table(struct tp_page *page, struct tp_page_row *rows, size_t count);
