// The events of a typical step and of the slowest, or without steps those at the start of the run.
#pragma once

#include "converters/pages/view/periods.h"
#include "converters/pages/view/shown.h"
#include "converters/util/json.h"

// Adds "timelines", and the "events" that say what their slices are. tracks is as for tp_write_flame. It
// takes a pass over the processes.
void tp_write_timelines(struct tp_json *json, const struct tp_subject *subject,
                        const struct tp_shown_processes *shown, const struct tp_shown_steps *steps,
                        const struct tp_map *tracks);
