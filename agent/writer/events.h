// Events that are one row each, and need no joining. Each kind has its own file.
#pragma once

#include "agent/core/channel/records.h"

void tp_write_span(const struct tp_span_record *span);
void tp_write_transfer(const struct tp_gpu_event *transfer);
