#pragma once

#include "converters/metrics/state.h"
#include "converters/util/buffer.h"

// In Prometheus's text format. skipped counts the files and frames that this call could not read.
void tp_metrics_write(const struct tp_metrics_state *state, uint64_t skipped, int64_t now,
                      struct tp_buffer *out);
