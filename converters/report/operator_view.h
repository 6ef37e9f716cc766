// What the views that rest on operators have in common. The caller frees each char *.
#pragma once

#include "converters/render/sheet.h"
#include "converters/report/view.h"

// Says what the figures are for, and returns true. Without operators it says how to get them instead.
bool tp_operator_preface(const struct tp_report *report, struct tp_page *page);
// Says how many rows were left out, and how rates were derived.
void tp_operator_closing(const struct tp_report *report, size_t hidden, double hidden_ns,
                         struct tp_page *page);

// The cells that follow a row's label: its calls, or with phases its time in the forward and backward passes,
// and then its time, share and rate.
void tp_work_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_measures *work,
                   bool phases);

// A table has either each row's calls, or its time in the forward and backward passes.
struct tp_operator_columns {
    const struct tp_report *report;
    bool phases;
    struct tp_text_table table;
};

void tp_operator_headings(struct tp_operator_columns *columns, const char *heading);
struct tp_table_row *tp_operator_cells(struct tp_operator_columns *columns, const char *label, size_t indent,
                                       const struct tp_measures *effort);
// Rows of the largest parts of a group, below its own. None if it has only the one without a label.
void tp_operator_parts(struct tp_operator_columns *columns, const struct tp_operator_group *group,
                       tp_grouping *key_of, size_t most);

// Groups by the innermost operator. Fused kernels and those without an operator go by their own names.
struct tp_key tp_by_operator(struct tp_names *names, const struct tp_row *row);

// "bfloat16 [8,64] [64,32]".
char *tp_shapes_text(const struct tp_facts *inputs);
// The distinct lines of a group's fused kernels.
const struct tp_facts *tp_fused_lines(struct tp_names *names, const struct tp_operator_group *group);

// These add members to the open object.
void tp_effort_json(struct tp_json *json, const struct tp_report *report, const struct tp_measures *effort);
void tp_lines_json(struct tp_json *json, const struct tp_facts *lines);
