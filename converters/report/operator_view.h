// What the views that rest on operators have in common.
#pragma once

#include "converters/report/view.h"

// Says what the figures are for, and returns true. Without operators it says how to get them instead.
bool tp_operator_preface(const struct tp_report *report, struct tp_page *page);
// How rates were derived, or NULL if there are none.
const char *tp_rates_note(const struct tp_report *report);

// The cells that follow a row's label: its calls, or with phases its time in the forward and backward passes,
// and then its time, share and rate.
void tp_work_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_measures *work,
                   bool phases);

// How a row's group is divided into a table of parts within that row.
struct tp_work_parts {
    tp_grouping *key_of;
    // The text has at most this many notable parts, unless it has all rows.
    size_t shown;
    // For JSON: the key of the array, and that of the member that names a part.
    const char *key;
    const char *name_key;
};

void tp_describe_parts(struct tp_sheet *sheet, const struct tp_report *report,
                       const struct tp_operator_group *group, const struct tp_work_parts *by);

// Groups by the innermost operator. Fused kernels and those without an operator go by their own names.
tp_grouping tp_by_operator;
// "bfloat16 [8,64] [64,32]".
const char *tp_shapes_text(const struct tp_facts *inputs);
// Adds "fused_lines" to the open object.
void tp_lines_json(struct tp_json *json, const struct tp_facts *lines);

// What every report says of operators: the step's work, its compiled regions and how much has a name.
void tp_operator_totals_text(const struct tp_report *report, struct tp_page *page);
void tp_operator_totals_json(const struct tp_report *report, struct tp_json *json);
