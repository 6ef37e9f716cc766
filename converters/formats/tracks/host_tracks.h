// The Perfetto tracks of what the host did. Each state is a struct tp_exporter.
#pragma once

#include "converters/formats/tracks/exporter.h"

// All of the exporter's process.
void tp_export_steps(struct tp_exporter *exporter);
void tp_export_span(void *state, const struct tp_span *span);
void tp_export_wait(void *state, const struct tp_timed_call *call);
void tp_export_load(void *state, struct tp_module *module, const Tpagent__ModuleEvent *load);
// Ends the period without recording that is in force, if there is one.
void tp_export_state(struct tp_exporter *exporter, Tpagent__State state, uint64_t time_ns);
