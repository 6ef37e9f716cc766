// Steps and ledgers in a report's JSON. docs/reports.md describes the fields.
#pragma once

#include "converters/query/step_profile.h"
#include "converters/util/json.h"

// An object, or null without steps.
void tp_steps_json(struct tp_json *json, const char *key, const struct tp_step_profile *steps);
// The object of the whole run's ledger, or null if there are steps or no ledger.
void tp_run_ledger_json(struct tp_json *json, const char *key, const struct tp_step_profile *steps);
// A whole object, as an array's element.
void tp_cost_json(struct tp_json *json, const struct tp_step_profile *steps, const struct tp_row *charge);
// Adds compute_ns and the other entries to the open object.
void tp_entries_json(struct tp_json *json, const double ns[TP_ENTRIES], bool known);
