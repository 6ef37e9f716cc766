// What a report says of late ranks, of communication and of the GPUs' state. docs/ranks.md describes the
// JSON.
#pragma once

#include "converters/report/report.h"

// The sentence that leads the report, if a rank is late.
void tp_lateness_text(const struct tp_report *report, struct tp_page *page);
// A line for the ledger, if the step has communication.
void tp_communication_text(const struct tp_report *report, struct tp_page *page);
void tp_gpu_state_text(const struct tp_report *report, struct tp_page *page);
// Adds "late_ranks", "communication" and "gpu_state" to the open object.
void tp_job_json(const struct tp_report *report, struct tp_json *json);
