// The last seconds of what the system says about the CPU time that it withheld from the program.
#pragma once

#include "agent/writer/flight/slow_rule.h"

// Reads the counters of the process, and of the thread that marks the steps. False if it is too soon for
// that.
bool tp_cpu_read(uint32_t thread, uint64_t now_ns);
// Writes a CpuShortage if there was one during that stretch. The last reading must be from after it.
void tp_cpu_write_shortage(const struct tp_slow_stretch *stretch);
