// Everything that is written from the commands' tables.
#pragma once

#include "converters/commands/cli/command.h"
#include "converters/util/buffer.h"

void tp_write_overview(struct tp_buffer *out);
void tp_write_command_help(struct tp_buffer *out, const struct tp_command *command);
// In roff.
void tp_write_manual(struct tp_buffer *out);
// For bash.
void tp_write_completion(struct tp_buffer *out);
