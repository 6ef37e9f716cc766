// The control thread. It alone tells the sources what to record, as the policy decides, and has them flushed.
// It never touches the disk, so a hung folder cannot keep a window open or a guest profiler waiting.
#pragma once

#include <stdbool.h>

// Puts the first state in force and starts the thread. False after an error message.
bool tp_control_start(void);
