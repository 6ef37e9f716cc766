// Adds one process to a Chrome trace.
#pragma once

#include "converters/formats/chrome/events.h"

void tp_chrome_add_process(struct tp_chrome_file *file, struct tp_trace *trace, struct tp_process *process);
