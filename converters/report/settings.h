// The settings that slow a program whatever it is compared with, and for JSON all that are known.
#pragma once

#include "converters/report/report.h"

void tp_write_costly_settings(const struct tp_report *report, struct tp_page *page);
void tp_settings_json(const struct tp_report *report, struct tp_json *json);
