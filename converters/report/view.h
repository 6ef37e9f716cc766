// A view of `tpagent report --by`. converters/report/views/NAME.c defines `const struct tp_view
// tp_view_NAME`, and the build lists it.
#pragma once

#include "converters/report/json_parts.h"
#include "converters/util/units.h"

struct tp_view {
    // A view either writes its own table of at most top rows, and the elements of the JSON's "rows",
    void (*text)(const struct tp_report *report, size_t top, struct tp_page *page);
    void (*json)(const struct tp_report *report, struct tp_json *json);
    // or has groups of kernel runs as rows, under a heading. With neither, its rows are the report's kernels.
    struct tp_table (*group)(const struct tp_report *report);
    const char *heading;
    // The rest is optional. What is said in place of a table without groups:
    const char *empty;
    // A group's label in place of its name, for the caller to free; its row's details; its own JSON members.
    char *(*label)(const struct tp_call *stack);
    void (*details)(const struct tp_row *group, const struct tp_stats *companion, struct tp_table_row *row);
    void (*group_json)(const struct tp_row *group, const struct tp_stats *companion, struct tp_json *json);
    // Further durations, under the keys of the groups.
    struct tp_table (*companions)(const struct tp_report *report);
    // The heading of a last column, with the total of each group's companion.
    const char *companion;
    // A summary does not keep these rows by kernel, so --kernel needs a trace.
    bool lacks_kernels;
};

// Both end with NULL, and begin with the view by kernel.
extern const struct tp_view *const tp_views[];
extern const char *const tp_view_names[];

void tp_view_text(const struct tp_view *view, const struct tp_report *report, size_t top,
                  struct tp_page *page);
void tp_view_json(const struct tp_view *view, const struct tp_report *report, struct tp_json *json);
// By name and by the user's own frames.
struct tp_table tp_query_by_user_path(const struct tp_summary *summary, enum tp_breakdown table);
// Innermost first, as in "at a.py:1 in f, from b.py:2 in g". The caller frees it.
char *tp_path_text(const char *preposition, const struct tp_call *path);
