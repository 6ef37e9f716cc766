// The state of `tpagent metrics`, as JSON beside its output.
#pragma once

#include "converters/metrics/state.h"

// A missing file leaves the state empty, and so does a damaged one, with a warning.
void tp_metrics_state_load(struct tp_metrics_state *state, const char *path);
// Prints the cause and returns false on failure.
bool tp_metrics_state_save(const struct tp_metrics_state *state, const char *path);
