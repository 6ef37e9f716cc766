// Events that are one row each. Each kind has its own file.
#pragma once

#include "agent/core/channel/records.h"

void tp_write_span(const struct tp_span_record *span);
void tp_write_wait(const struct tp_call_record *call);
void tp_write_sample(const struct tp_sample_record *sample);
void tp_write_step_mark(const struct tp_step_record *mark);
void tp_write_stall(const struct tp_stall_message *message);

// Transfers with this call's correlation id get its site and range.
void tp_expect_transfers(const struct tp_call_record *call);
void tp_write_transfer(const struct tp_gpu_event *transfer);

void tp_write_line_window(const uint8_t *packed, size_t size);
void tp_write_launch_inputs(const uint8_t *packed, size_t size);
