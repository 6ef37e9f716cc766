// A subcommand. Its one table of options drives parsing, --help, the manual page and shell completion.
// converters/commands/NAME.c defines `const struct tp_command tp_command_NAME`, and the build lists it.
#pragma once

#include "converters/trace/trace.h"

// Each names the member of its value that the option sets.
enum tp_option_type {
    TP_OPTION_FLAG,     // given
    TP_OPTION_TEXT,     // text
    TP_OPTION_PATH,     // text, not empty
    TP_OPTION_LIST,     // list; the option may be repeated
    TP_OPTION_RANKS,    // ranks, from "3" or "0,4-7"; the option may be repeated
    TP_OPTION_CHOICE,   // integer: the index in choices, matched in any letter case
    TP_OPTION_CHOICES,  // integer: a bit for each such index, from "step,job"
    TP_OPTION_COUNT,    // integer, at least 0
    TP_OPTION_BYTES,    // integer, from "64K", "2G" or "2gb"
    TP_OPTION_SECONDS,  // real, from "1.5", "500ms", "1h30m" or "00:10:00"
    TP_OPTION_FRACTION, // real: 0.05 from "5%" or "5"
};

struct tp_option_value {
    bool given;
    // As it was last typed, whatever the type.
    const char *text;
    int64_t integer;
    double real;
    struct tp_text_list list;
    tp_rank_list ranks;
};

struct tp_option {
    // Without dashes. A NULL name ends a table.
    const char *name;
    char letter;
    enum tp_option_type type;
    // Such as "FILE". Flags and choices need none.
    const char *value_name;
    // Ends with NULL.
    const char *const *choices;
    bool required;
    // The agent's variable that it sets, or NULL.
    const char *variable;
    const char *help;
    // In a table, the default.
    struct tp_option_value value;
};

struct tp_invocation {
    // Copies of those that the command takes, with the values that were given.
    TP_ARRAY(struct tp_option) options;
    bool wants_help;
    struct tp_selection selection;
    struct tp_map unmatched;
    // Ends with NULL.
    const char **operands;
    size_t operand_count;
    // For the summary that the command loads.
    struct tp_names *names;
};

// The name must be in the command's table.
const struct tp_option_value *tp_option(const struct tp_invocation *invocation, const char *name);

struct tp_command {
    const char *name;
    // What follows the name in the usage line, such as "INPUT... -o FILE.tps".
    const char *usage;
    // One line, and any further paragraphs, which newlines separate.
    const char *summary;
    const char *description;
    const struct tp_option *options;
    // It takes the selection options.
    bool selects;
    // The first operand and all that follows are another program's command line.
    bool runs_program;
    // It tells of unknown TPAGENT_ variables in its own way, or leaves that to another.
    bool checks_variables;
    size_t min_operands;
    // SIZE_MAX for any number.
    size_t max_operands;
    // Returns the exit code.
    int (*run)(const struct tp_invocation *invocation);
};

// Both end with NULL.
extern const struct tp_command *const tp_commands[];
extern const char *const tp_command_names[];

// Prints one line on standard output, with any control characters in it spelled out.
#define tp_print_line(...) puts(tp_temporary(tp_terminal_text(tp_text(__VA_ARGS__))))
