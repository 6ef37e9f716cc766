// Writes the program's settings as they change.
#pragma once

#include "agent/core/channel/queue.h"

void tp_program_settings_read(const struct tp_message *message);
// The message names a library, whose version becomes a setting if its files tell it.
void tp_program_settings_read_library(const struct tp_message *message);
// A segment begins with all that are known.
void tp_program_settings_add_current(void);
