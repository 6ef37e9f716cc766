// Cuts CUPTI's activity records down to what the trace keeps, and sends them to the writer. From any thread.
#pragma once

#include "agent/sources/cupti/api.h"

void tp_read_activity_buffer(uint8_t *buffer, size_t valid_size);
