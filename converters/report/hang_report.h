// What a report says of a job that has stopped. docs/ranks.md describes the JSON.
#pragma once

#include "converters/report/report.h"

void tp_hang_text(const struct tp_report *report, struct tp_page *page);
// Adds "hang" and "stalled_processes" to the open object.
void tp_hang_json(const struct tp_report *report, struct tp_json *json);
