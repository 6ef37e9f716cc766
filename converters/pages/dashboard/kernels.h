// The data behind each kernel's page, and behind the flame graph.
#pragma once

#include "converters/pages/dashboard/writer.h"

// Leaves out kernels that no sound run has. Changes and stacks refer to a kernel by its "track".
void tp_write_kernels(struct tp_workload_writer *writer);
void tp_write_stacks(struct tp_workload_writer *writer);
