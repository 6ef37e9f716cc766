// Parses a command line by a command's table.
#pragma once

#include "converters/commands/cli/command.h"

enum tp_parse_result {
    TP_PARSE_OK,
    TP_PARSE_HELP,
    // The cause has been printed.
    TP_PARSE_WRONG,
};

// Their offsets are within struct tp_selection.
extern const struct tp_option tp_selection_options[];

// arguments follow the command's name, end with NULL and must outlive the invocation. Free the invocation
// whatever the result.
enum tp_parse_result tp_parse_options(const struct tp_command *command, const char *const *arguments,
                                      struct tp_invocation *invocation);
void tp_invocation_free(const struct tp_command *command, struct tp_invocation *invocation);

// Temporary text. words ends with NULL.
const char *tp_joined_words(const char *const *words, const char *separator);

// The usage error for a word that is none of the known ones, which blanks separate, with the one that was
// probably meant. command is the one whose help lists them, or "". Returns TP_EXIT_USAGE.
int tp_refuse_word(const char *typed, const char *known, const char *command);
