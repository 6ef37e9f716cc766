// Not getopt_long, which would take an abbreviation such as --ker, and so break scripts when an option is
// added.
#include "converters/commands/cli/options.h"

#include "common/quantity.h"
#include "converters/util/nearest.h"

#include <strings.h>

#define SELECTION(field) offsetof(struct tp_selection, field)

const struct tp_option tp_selection_options[] = {
    {"run", 0, TP_OPTION_LIST, SELECTION(runs), "ID|all",
     .help = "Read this run, or all, not each folder's newest. May be repeated."},
    {"host", 0, TP_OPTION_LIST, SELECTION(hosts), "GLOB",
     .help = "Keep the processes of these hosts. May be repeated."},
    {"rank", 0, TP_OPTION_RANKS, SELECTION(ranks), "N",
     .help = "Keep the processes of these ranks, such as 3 or 0,4-7. May be repeated."},
    {"kernel", 0, TP_OPTION_LIST, SELECTION(kernels), "GLOB",
     .help = "Keep the kernels whose symbol, signature or function name matches. May be repeated."},
    {"nvtx", 0, TP_OPTION_LIST, SELECTION(ranges), "GLOB",
     .help = "Keep the kernels launched within a matching NVTX range. May be repeated."},
    {"from", 0, TP_OPTION_SECONDS, SELECTION(from), "SECONDS",
     .help = "Keep what starts at least this long after the run's first kernel."},
    {"to", 0, TP_OPTION_SECONDS, SELECTION(to), "SECONDS", .help = "Keep what starts before then."},
    {"steady", 0, TP_OPTION_FLAG, SELECTION(steady),
     .help = "Leave out the steps of warm-up, all before them, and autotuners' trials."},
    {"step", 0, TP_OPTION_TEXT, SELECTION(step), "GLOB",
     .help = "Take the matching NVTX ranges for steps, in place of the program's own loop."},
    {"own", 0, TP_OPTION_LIST, SELECTION(own), "GLOB",
     .help = "Count these files as your own code, such as '*/transformers/*'. May be repeated."},
    {0},
};

struct parser {
    const struct tp_command *command;
    struct tp_invocation *invocation;
    const char *const *next;
    // From the name of each option that was given a value to its last one.
    struct tp_map *given;
};

const char *tp_joined_words(const char *const *words, const char *separator)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; words[i]; i++)
        tp_buffer_printf(&text, "%s%s", i ? separator : "", words[i]);
    return tp_buffer_temporary(&text);
}

int tp_refuse_word(const char *typed, const char *known, const char *command)
{
    // It is compared without the dashes in front and any value behind.
    const char *bare = typed + strspn(typed, "-");
    TP_FREED char *word = tp_memdup(bare, strcspn(bare, "="));
    TP_FREED char *words = tp_strdup(known);
    struct tp_nearest nearest = {0};
    for (char *rest = words; rest;)
        tp_nearest_offer(&nearest, word, strsep(&rest, " "));
    const char *kind = *typed == '-' ? "option" : "command", *meant = tp_temporary(nearest.text);
    if (tp_nearest_slip(&nearest, word))
        return tp_usage_error("unknown %s '%s'; did you mean '%s'?", kind, typed, meant);
    return tp_usage_error("unknown %s '%s'; see 'tpagent %s%s--help'", kind, typed, command,
                          *command ? " " : "");
}

static bool expect(bool valid, const struct tp_option *option, const char *form, const char *value)
{
    if (!valid)
        tp_usage_error("--%s takes %s, not '%s'", option->name, form, value);
    return valid;
}

static bool set_choice(const struct tp_option *option, const char *value, int *field)
{
    for (*field = 0; option->choices[*field]; ++*field)
        if (strcasecmp(option->choices[*field], value) == 0)
            return true;
    return expect(false, option, tp_text("one of %s", tp_joined_words(option->choices, ", ")), value);
}

static bool add_ranks(const char *value, struct tp_rank_list *ranks)
{
    TP_FREED char *copy = tp_strdup(value);
    bool valid = true;
    for (char *rest = copy, *last; valid && (last = strsep(&rest, ","));) {
        const char *first = strsep(&last, "-");
        struct tp_rank_range range = {.typed = value};
        valid = tp_parse_count(first, &range.first) && tp_parse_count(last ? last : first, &range.last) &&
                range.first <= range.last;
        TP_PUSH(ranks->ranges, range);
    }
    return valid;
}

static bool set_value(const struct tp_option *option, const char *value, void *field)
{
    switch (option->type) {
    case TP_OPTION_LIST:
        TP_PUSH(((struct tp_text_list *)field)->texts, value);
        return true;
    case TP_OPTION_RANKS:
        return expect(add_ranks(value, field), option, "a whole number, or several as in 0,4-7", value);
    case TP_OPTION_CHOICE:
        return set_choice(option, value, field);
    case TP_OPTION_COUNT:
        return expect(tp_parse_count(value, field), option, "a whole number, 0 or more", value);
    case TP_OPTION_BYTES:
        return expect(tp_parse_bytes(value, field), option, "a size such as 64K or 2G", value);
    case TP_OPTION_SECONDS:
        return expect(tp_parse_seconds(value, field), option, TP_DURATION_FORMS, value);
    case TP_OPTION_FRACTION:
        return expect(tp_parse_percent(value, field), option, TP_PERCENT_FORMS, value);
    case TP_OPTION_FLAG:
        *(bool *)field = true;
        return expect(!value, option, "no value", value);
    case TP_OPTION_TEXT:
    case TP_OPTION_PATH:
        break;
    }
    *(const char **)field = value;
    return expect(*value || option->type != TP_OPTION_PATH, option, "a path", value);
}

static bool is_named(const struct tp_option *option, const char *argument)
{
    if (argument[1] != '-')
        return option->letter == argument[1];
    size_t length = strcspn(argument + 2, "=");
    return strlen(option->name) == length && strncmp(option->name, argument + 2, length) == 0;
}

// The value within an argument such as --name=VALUE or -oVALUE, or NULL.
static const char *attached_value(const char *argument)
{
    if (argument[1] != '-')
        return argument[2] ? argument + 2 : NULL;
    const char *equals = strchr(argument, '=');
    return equals ? equals + 1 : NULL;
}

static bool apply(struct parser *parser, const struct tp_option *option, const char *value, void *fields)
{
    void *field = (char *)fields + option->offset;
    if (option->type == TP_OPTION_FLAG)
        return set_value(option, value, field);
    if (!value && !*parser->next) {
        tp_usage_error("--%s needs a value", option->name);
        return false;
    }
    value = value ? value : *parser->next++;
    struct tp_map_entry *given = tp_map_put_text(parser->given, option->name);
    bool adds_up = option->type == TP_OPTION_LIST || option->type == TP_OPTION_RANKS;
    if (given->value && !adds_up && strcmp(given->value, value) != 0)
        tp_warn("--%s takes one value, so '%s' replaces '%s'", option->name, value, (char *)given->value);
    given->value = (void *)value;
    return set_value(option, value, field);
}

static bool parse_option(struct parser *parser, const char *argument)
{
    const struct tp_command *command = parser->command;
    const struct tp_option *tables[] = {command->options, command->selects ? tp_selection_options : NULL};
    void *fields[] = {parser->invocation->options, &parser->invocation->selection};
    const char *known = "--help";
    for (size_t i = 0; i < TP_COUNT(tables); i++) {
        for (const struct tp_option *option = tables[i]; option && option->name; option++) {
            if (is_named(option, argument))
                return apply(parser, option, attached_value(argument), fields[i]);
            known = tp_text("%s --%s", known, option->name);
        }
    }
    tp_refuse_word(argument, known, command->name);
    return false;
}

static int check_complete(const struct parser *parser)
{
    const struct tp_command *command = parser->command;
    const struct tp_invocation *invocation = parser->invocation;
    if (invocation->operand_count < command->min_operands)
        return tp_usage_error("an argument is missing; usage: tpagent %s %s", command->name, command->usage);
    if (invocation->operand_count > command->max_operands)
        return tp_usage_error("unexpected argument '%s'; usage: tpagent %s %s",
                              invocation->operands[command->max_operands], command->name, command->usage);
    for (const struct tp_option *option = command->options; option && option->name; option++)
        if (option->required && !tp_map_get_text(parser->given, option->name))
            return tp_usage_error("--%s is required; usage: tpagent %s %s", option->name, command->name,
                                  command->usage);
    const struct tp_selection *selection = &invocation->selection;
    if (selection->to >= 0 && selection->from >= selection->to)
        return tp_usage_error("--from must be less than --to");
    return TP_EXIT_OK;
}

enum tp_parse_result tp_parse_options(const struct tp_command *command, const char *const *arguments,
                                      struct tp_invocation *invocation)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    *invocation = (struct tp_invocation){
        .options = tp_alloc(1, command->options_size),
        .selection = TP_SELECT_DEFAULT,
        .operands = tp_alloc(count + 1, sizeof(char *)),
    };
    invocation->selection.unmatched = &invocation->unmatched;
    if (command->defaults)
        memcpy(invocation->options, command->defaults, command->options_size);

    TP_SCOPED(tp_map) given = {0};
    struct parser parser = {command, invocation, arguments, &given};
    for (bool only_operands = false; *parser.next;) {
        const char *argument = *parser.next++;
        if (only_operands || argument[0] != '-' || !argument[1]) {
            invocation->operands[invocation->operand_count++] = argument;
            only_operands |= command->runs_program;
        } else if (strcmp(argument, "--") == 0) {
            only_operands = true;
        } else if (tp_equals_any(argument, TP_WORDS("--help", "-h"))) {
            return TP_PARSE_HELP;
        } else if (!parse_option(&parser, argument)) {
            return TP_PARSE_WRONG;
        }
    }
    return check_complete(&parser) == TP_EXIT_OK ? TP_PARSE_OK : TP_PARSE_WRONG;
}

static void free_lists(const struct tp_option *table, char *fields)
{
    for (const struct tp_option *option = table; option && option->name; option++)
        if (option->type == TP_OPTION_LIST)
            free(((struct tp_text_list *)(fields + option->offset))->texts.items);
}

void tp_invocation_free(const struct tp_command *command, struct tp_invocation *invocation)
{
    free_lists(command->options, invocation->options);
    free_lists(tp_selection_options, (char *)&invocation->selection);
    free(invocation->selection.ranks.ranges.items);
    tp_unmatched_release(&invocation->unmatched);
    free(invocation->options);
    free(invocation->operands);
}
