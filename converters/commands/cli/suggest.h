// The usage errors for a word that is no command or option, with the one that was probably meant.
#pragma once

#include "converters/commands/cli/command.h"

// Both return TP_EXIT_USAGE. Both lists end with NULL, and others holds further words that would be right.
int tp_refuse_command(const char *typed, const char *const *others);
int tp_refuse_option(const char *typed, const struct tp_command *command,
                     const struct tp_option *const *tables);
