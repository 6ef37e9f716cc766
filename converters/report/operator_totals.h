// What every report says of operators: the step's work, its compiled regions and how much has a name.
#pragma once

#include "converters/report/report.h"

// A line for each of the first two, where it is known.
void tp_operator_totals_text(const struct tp_report *report, struct tp_page *page);
// The members "operators", which is null without any, and "operator_findings".
void tp_operator_totals_json(const struct tp_report *report, struct tp_json *json);
