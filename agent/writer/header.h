// A segment's header: the process, its settings and its GPUs.
#pragma once

#include <stdint.h>

// Adds it to the frame that is being filled.
void tp_header_add(uint32_t sequence);
