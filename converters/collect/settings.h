// Finds the value that each setting had in a process's steady steps. One thread at a time.
#pragma once

#include "converters/trace/trace.h"

struct tp_setting_collector;

// The process's steps must have been sought. It borrows both arguments.
struct tp_setting_collector *tp_setting_collector_new(const struct tp_process *process,
                                                      const struct tp_selection *selection);
void tp_setting_collector_frame(struct tp_setting_collector *collector, const Tpagent__Frame *frame);
// As tp_process_summary.settings. Frees the collector.
const struct tp_facts *tp_setting_collector_finish(struct tp_setting_collector *collector,
                                                   struct tp_names *names);
