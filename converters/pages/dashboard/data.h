// A history as the JSON object that the scripts in page/ draw.
#pragma once

#include "converters/history/history.h"
#include "converters/util/buffer.h"

// Paths are written relative to folder. threshold is a fraction.
void tp_write_dashboard_data(struct tp_buffer *out, const struct tp_history *history, const char *folder,
                             double threshold);
