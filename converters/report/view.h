// A view of `tpagent report --by` is a query, and one description of its rows for both text and JSON.
// converters/report/views/NAME.c defines `const struct tp_view tp_view_NAME`, and the build lists it.
// views/shape.c is a short example. Below are the cells and words that views share.
#pragma once

#include "converters/findings/cause_text.h"
#include "converters/render/json_parts.h"
#include "converters/report/report.h"

struct tp_view {
    // Adds the rows to a table that has begun. Lines that it writes to sheet->page come before the table.
    void (*describe)(const struct tp_report *report, struct tp_sheet *sheet);
    // Its rows are groups of kernel runs, so the text says if there are none, and how much it leaves out.
    bool of_runs;
    // They are groups of operators. The text says which steps those are from, and how rates were derived.
    bool of_operators;
    // A summary does not keep these rows by kernel, so --kernel needs a trace.
    bool lacks_kernels;
    // It is about more than the steps. So the text leaves those out, and a job's earlier runs are read too.
    bool of_whole_job;
};

// Both end with NULL, and begin with the view by kernel.
extern const struct tp_view *const tp_views[];
extern const char *const tp_view_names[];

void tp_write_view(const struct tp_view *view, const struct tp_report *report, struct tp_sheet *sheet);
// By kernel and by the user's own frames.
struct tp_table tp_query_by_user_path(const struct tp_summary *summary, enum tp_breakdown breakdown);

// Half the width of the range around an estimated time, and around its share, for which it may be NAN.
struct tp_errors {
    double ns;
    double share;
};

// Those of a group of kernel runs. errors may be NULL.
void tp_run_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_row *row,
                  const struct tp_errors *errors);
// The runs that were observed and lost.
void tp_coverage_cells(struct tp_sheet *sheet, const struct tp_activity *activity,
                       const struct tp_loss_totals *losses);
void tp_busy_cells(struct tp_sheet *sheet, const struct tp_report *report,
                   const struct tp_activity *activity);
// A ledger's entries, or NULL if they are unknown.
void tp_entry_cells(struct tp_sheet *sheet, const double *ns);
// These two are in the views by rank and by idle time, whose rows every report's JSON has some of.
void tp_rank_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_rank *rank);
void tp_costs_json(struct tp_json *json, const char *key, const struct tp_step_profile *steps,
                   const struct tp_table *costs);

// For the headings of a table without processes.
extern struct tp_process_summary tp_blank_process;

static inline const char *tp_unless_empty(const char *text)
{
    return text && text[0] ? text : NULL;
}

// "" if the text is NULL or empty.
static inline const char *tp_prefixed(const char *prefix, const char *text)
{
    return tp_unless_empty(text) ? tp_text("%s%s", prefix, text) : "";
}

// "a.py:1 in f".
static inline const char *tp_line_text(const struct tp_call *call)
{
    return tp_temporary(tp_call_text(call, false));
}

// "a.py:1 in f > sort (ranking.py:80)".
const char *tp_line_and_library_text(const struct tp_call *stack);
// Puts a line's source, the library's function that has most of its time, and its callers below its row.
void tp_line_details(struct tp_sheet *sheet, const struct tp_call *path, const struct tp_call *library);
// "p50 69.7 ms, p99 72.5 ms".
const char *tp_quantiles_text(const struct tp_stats *stats);
// Innermost first, as in "at a.py:1 in f, from b.py:2 in g".
const char *tp_path_text(const char *preposition, const struct tp_call *path);
