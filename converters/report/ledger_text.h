// The lines with which a report begins: the step, its ledger, and what costs it the most.
#pragma once

#include "converters/report/report.h"

// A page that draws the entries itself leaves their line out.
void tp_write_ledger(const struct tp_report *report, bool with_entries, struct tp_page *page);

struct tp_step_finding {
    double ns;
    // Its entry of the ledger.
    enum tp_entry entry;
    char *text;
    // The place whose source line is shown, or NULL.
    const struct tp_call *stack;
};

struct tp_step_findings {
    TP_ARRAY(struct tp_step_finding) list;
};

// Those that cost a notable part of the step, the largest first.
struct tp_step_findings tp_find_step_findings(const struct tp_report *report);
void tp_step_findings_release(struct tp_step_findings *findings);

// At most that many findings, the largest first.
void tp_write_step_findings(const struct tp_report *report, size_t most, struct tp_page *page);
// Why the report has no ledger, or NULL if it has one.
const char *tp_ledger_absence(const struct tp_report *report);
// The blame in words, with the bytes of its copies. The caller frees it.
char *tp_cost_text(const struct tp_row *charge);
