// What follows from the commands' tables: options.c parses a command line, and help.c writes the pages.
#pragma once

#include "converters/commands/cli/command.h"

extern const struct tp_option tp_selection_options[];

// arguments follow the command's name, end with NULL and must outlive the invocation. Returns TP_EXIT_OK, or
// prints the cause and returns TP_EXIT_USAGE. Release the invocation whatever the result.
int tp_parse_options(const struct tp_command *command, const char *const *arguments,
                     struct tp_invocation *invocation);
void tp_invocation_release(struct tp_invocation *invocation);

// Both write on standard output. The second takes a word such as "--manual", and returns the exit code.
void tp_write_command_help(const struct tp_command *command);
int tp_write_page_named(const char *argument);

// Temporary text. words ends with NULL.
const char *tp_joined_words(const char *const *words, const char *separator);

// The usage error for a word that is none of the known ones, which blanks separate, with the one that was
// probably meant. command is the one whose help lists them, or "". Returns TP_EXIT_USAGE.
int tp_refuse_word(const char *typed, const char *known, const char *command);
