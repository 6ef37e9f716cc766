// Everything that is written from the commands' tables, on standard output.
#pragma once

#include "converters/commands/cli/command.h"

void tp_write_overview(void);
void tp_write_command_help(const struct tp_command *command);
// In roff.
void tp_write_manual(void);
// For bash.
void tp_write_completion(void);
