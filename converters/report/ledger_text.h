// The lines with which a report begins: the step, its ledger, and what costs it the most.
#pragma once

#include "converters/report/report.h"

void tp_write_ledger(const struct tp_report *report, struct tp_page *page);
// At most that many findings, the largest first.
void tp_write_step_findings(const struct tp_report *report, size_t most, struct tp_page *page);
// Why the report has no ledger, or NULL if it has one.
const char *tp_ledger_absence(const struct tp_report *report);
// The time that the ledger divides: a mean step's, or the whole run's.
double tp_ledger_total_ns(const struct tp_step_profile *steps);
// The blame in words, with the bytes of its copies. The caller frees it.
char *tp_charge_text(const struct tp_charge *charge);
