#include "converters/render/sheet.h"

#include "converters/findings/phrase.h"

enum {
    PART_INDENT = 2,
};

static void end_row(struct tp_sheet *sheet)
{
    if (sheet->row.cell_count && !sheet->is_sample)
        TP_PUSH(sheet->rows, sheet->row);
    sheet->row = (struct tp_page_row){0};
    sheet->is_sample = false;
    if (sheet->json && sheet->has_row)
        tp_json_end_object(sheet->json);
}

void tp_sheet_begin(struct tp_sheet *sheet, const char *key)
{
    if (!sheet->depth++) {
        sheet->shown = sheet->hidden = 0;
        sheet->hidden_ns = 0;
    }
    sheet->has_row = false;
    if (sheet->json)
        tp_json_array(sheet->json, key);
}

void tp_sheet_row(struct tp_sheet *sheet)
{
    end_row(sheet);
    sheet->has_row = true;
    sheet->row.indent = PART_INDENT * (sheet->depth - 1);
    if (sheet->json)
        tp_json_object(sheet->json, NULL);
}

bool tp_sheet_top_row(struct tp_sheet *sheet, double ns)
{
    if (sheet->top && sheet->shown == sheet->top) {
        sheet->hidden++;
        sheet->hidden_ns += ns;
        return false;
    }
    sheet->shown++;
    tp_sheet_row(sheet);
    return true;
}

bool tp_sheet_needs_headings(struct tp_sheet *sheet)
{
    sheet->is_sample = !sheet->json && !sheet->rows.count;
    return sheet->is_sample;
}

static void write_markdown(const struct tp_sheet *sheet)
{
    size_t columns = sheet->rows.items[0].cell_count;
    TP_EACH(row, sheet->rows) {
        for (size_t i = 0; i < columns; i++)
            tp_buffer_printf(sheet->markdown, "| %s ",
                             i < row->cell_count ? tp_markdown(row->cells[i], true) : "");
        for (size_t i = 0; row == sheet->rows.items && i < columns; i++)
            tp_buffer_printf(sheet->markdown, "%s|%s", i ? "" : "|\n", sheet->is_figure[i] ? "--:" : "---");
        tp_buffer_text(sheet->markdown, "|\n");
    }
}

void tp_sheet_end(struct tp_sheet *sheet)
{
    end_row(sheet);
    if (sheet->json)
        tp_json_end_array(sheet->json);
    // After a table of parts, the row that they belong to is still open.
    sheet->has_row = --sheet->depth > 0;
    if (sheet->depth)
        return;
    if (sheet->rows.count && sheet->page)
        tp_page_table(sheet->page, sheet->rows.items, sheet->rows.count);
    else if (sheet->rows.count)
        write_markdown(sheet);
    for (size_t i = 0; i < TP_COUNT(sheet->notes); i++) {
        if (sheet->notes[i])
            tp_page_line(sheet->page, TP_STYLE_FAINT, "%s", sheet->notes[i]);
        sheet->notes[i] = NULL;
    }
    free(sheet->rows.items);
    memset(&sheet->rows, 0, sizeof sheet->rows);
}

// The first row to have a column gives its heading.
static void add_cell(struct tp_sheet *sheet, const char *heading, const char *text, bool is_figure)
{
    struct tp_page_row *headings = sheet->rows.count ? sheet->rows.items : TP_APPEND(sheet->rows);
    assert(sheet->row.cell_count < TP_MAX_COLUMNS);
    if (sheet->row.cell_count == headings->cell_count) {
        sheet->is_figure[headings->cell_count] = is_figure;
        headings->cells[headings->cell_count++] = heading;
    }
    sheet->row.cells[sheet->row.cell_count++] = text;
}

void tp_sheet_text(struct tp_sheet *sheet, const char *heading, const char *key, const char *text)
{
    if (sheet->json && key)
        tp_json_string(sheet->json, key, text);
    text = text && sheet->markdown ? tp_quoted(text) : text;
    if (!sheet->json && heading)
        add_cell(sheet, heading, text ? text : "", false);
}

void tp_sheet_kernel(struct tp_sheet *sheet, const char *heading, const char *key, const char *name)
{
    tp_sheet_text(sheet, heading, key, name);
    sheet->row.is_kernel = true;
}

void tp_sheet_phrase(struct tp_sheet *sheet, const char *heading, const char *key, const char *phrase)
{
    if (!sheet->markdown)
        tp_sheet_text(sheet, heading, key, tp_plain(phrase));
    else if (heading)
        add_cell(sheet, heading, phrase, false);
}

void tp_sheet_figure(struct tp_sheet *sheet, const char *heading, const char *key, double value,
                     const char *words)
{
    if (sheet->json && key)
        tp_json_figure(sheet->json, key, value);
    if (!sheet->json && heading)
        add_cell(sheet, heading, tp_text("%s", words), true);
}

// A double would round the largest of these.
static void add_whole(struct tp_sheet *sheet, const char *heading, const char *key, uint64_t value,
                      const char *words)
{
    if (sheet->json && key)
        tp_json_uint(sheet->json, key, value);
    tp_sheet_figure(sheet, heading, NULL, 0, words);
}

void tp_sheet_count(struct tp_sheet *sheet, const char *heading, const char *key, uint64_t count)
{
    add_whole(sheet, heading, key, count, tp_count_figure(count).text);
}

void tp_sheet_bytes(struct tp_sheet *sheet, const char *heading, const char *key, uint64_t bytes)
{
    add_whole(sheet, heading, key, bytes, tp_bytes_figure(bytes).text);
}

void tp_sheet_duration(struct tp_sheet *sheet, const char *heading, const char *key, uint64_t ns)
{
    add_whole(sheet, heading, key, ns, tp_duration_figure((double)ns).text);
}

void tp_sheet_mean_duration(struct tp_sheet *sheet, const char *heading, const char *key, double ns)
{
    tp_sheet_figure(sheet, heading, key, ns, isnan(ns) ? "-" : tp_duration_figure(ns).text);
}

void tp_sheet_share(struct tp_sheet *sheet, const char *heading, const char *key, double share)
{
    tp_sheet_figure(sheet, heading, key, share, isnan(share) ? "-" : tp_share_figure(share, 1).text);
}

void tp_sheet_part(struct tp_sheet *sheet, const char *heading, const char *key, double part, double whole)
{
    tp_sheet_figure(sheet, heading, key, whole > 0 ? part / whole : 0, tp_share_figure(part, whole).text);
}
