// The events of a typical step and of the slowest, or without steps those at the start of the run.
#pragma once

#include "converters/pages/view/shown.h"

// Adds "timelines", and the "events" that say what their slices are. tracks is as for tp_write_flame.
void tp_write_timelines(struct tp_json *json, const struct tp_kernel_input *input,
                        const struct tp_shown *shown, const struct tp_map *tracks);
