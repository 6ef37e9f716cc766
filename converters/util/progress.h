// One line of progress on standard error, if that is a terminal and the work takes over half a second.
// The main thread begins and ends it; any thread may advance or erase it.
#pragma once

#include <stdint.h>

// label must live until tp_progress_end.
void tp_progress_begin(const char *label, uint64_t total);
void tp_progress_advance(uint64_t amount);
// Clears the line, so that a message can take its place.
void tp_progress_erase(void);
void tp_progress_end(void);
