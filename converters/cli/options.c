#include "converters/cli/options.h"

#include "common/quantity.h"
#include "converters/util/buffer.h"
#include "converters/util/memory.h"

#include <strings.h>

#define SELECTION(field) offsetof(struct tp_selection, field)

const struct tp_option tp_selection_options[] = {
    {"run", 0, TP_OPTION_TEXT, SELECTION(run), "ID|all",
     .help = "Read this run, or all, not each folder's newest."},
    {"host", 0, TP_OPTION_TEXT, SELECTION(host), "GLOB", .help = "Keep the processes of these hosts."},
    {"rank", 0, TP_OPTION_COUNT, SELECTION(rank), "N", .help = "Keep the processes of this rank."},
    {"kernel", 0, TP_OPTION_LIST, SELECTION(kernels), "GLOB",
     .help = "Keep the kernels whose symbol, signature or function name matches. May be repeated."},
    {"nvtx", 0, TP_OPTION_LIST, SELECTION(ranges), "GLOB",
     .help = "Keep the kernels launched within a matching NVTX range. May be repeated."},
    {"from", 0, TP_OPTION_SECONDS, SELECTION(from), "SECONDS",
     .help = "Keep what starts at least this long after the run's first kernel."},
    {"to", 0, TP_OPTION_SECONDS, SELECTION(to), "SECONDS", .help = "Keep what starts before then."},
    {"steady", 0, TP_OPTION_FLAG, SELECTION(steady),
     .help = "Keep what each process launched after its last compile, autotune or capture."},
    {0},
};

struct parser {
    const struct tp_command *command;
    struct tp_invocation *invocation;
    const char *const *next;
    // Bit i stands for the command's option i.
    uint64_t given;
};

static bool set_choice(const struct tp_option *option, const char *value, int *field)
{
    struct tp_buffer accepted = {0};
    for (*field = 0; option->choices[*field]; ++*field) {
        if (strcasecmp(option->choices[*field], value) == 0)
            break;
        tp_buffer_printf(&accepted, "%s%s", *field ? ", " : "", option->choices[*field]);
    }
    if (!option->choices[*field])
        tp_usage_error("--%s takes one of %s, not '%s'", option->name, tp_buffer_string(&accepted), value);
    tp_buffer_free(&accepted);
    return option->choices[*field] != NULL;
}

static bool expect(bool valid, const struct tp_option *option, const char *form, const char *value)
{
    if (!valid)
        tp_usage_error("--%s takes %s, not '%s'", option->name, form, value);
    return valid;
}

static bool set_value(const struct tp_option *option, const char *value, void *field)
{
    switch (option->type) {
    case TP_OPTION_LIST:
        TP_PUSH(((struct tp_text_list *)field)->texts, value);
        return true;
    case TP_OPTION_CHOICE:
        return set_choice(option, value, field);
    case TP_OPTION_COUNT:
        return expect(tp_parse_count(value, field), option, "a whole number, 0 or more", value);
    case TP_OPTION_BYTES:
        return expect(tp_parse_bytes(value, field), option, "a size such as 64K or 2G", value);
    case TP_OPTION_SECONDS:
        return expect(tp_parse_seconds(value, field), option, "a time such as 1.5, 500ms, 10s or 5m", value);
    case TP_OPTION_FRACTION:
        return expect(tp_parse_percent(value, field), option, "a percentage such as 5%", value);
    default:
        *(const char **)field = value;
        return expect(*value || option->type != TP_OPTION_PATH, option, "a path", value);
    }
}

// Sets *attached to a value within the argument, as in --name=VALUE and -oVALUE.
static const struct tp_option *find_option(const struct tp_option *table, const char *argument,
                                           const char **attached)
{
    bool is_long = argument[1] == '-';
    size_t length = is_long ? strcspn(argument + 2, "=") : 0;
    const char *rest = argument + 2 + length;
    *attached = *rest ? rest + is_long : NULL;
    for (const struct tp_option *option = table; option && option->name; option++) {
        if (is_long ? strlen(option->name) == length && strncmp(option->name, argument + 2, length) == 0
                    : option->letter == argument[1])
            return option;
    }
    return NULL;
}

static bool parse_option(struct parser *parser, const char *argument)
{
    const struct tp_command *command = parser->command;
    char *fields = parser->invocation->options;
    const char *value;
    const struct tp_option *option = find_option(command->options, argument, &value);
    if (option) {
        parser->given |= UINT64_C(1) << (option - command->options);
    } else if (command->selects) {
        option = find_option(tp_selection_options, argument, &value);
        fields = (char *)&parser->invocation->selection;
    }
    if (!option) {
        tp_usage_error("unknown option '%s'; see 'tpagent %s --help'", argument, command->name);
        return false;
    }
    if (option->type == TP_OPTION_FLAG) {
        *(bool *)(fields + option->offset) = true;
        return expect(!value, option, "no value", value);
    }
    if (!value && !*parser->next) {
        tp_usage_error("--%s needs a value", option->name);
        return false;
    }
    return set_value(option, value ? value : *parser->next++, fields + option->offset);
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
    for (size_t i = 0; command->options && command->options[i].name; i++)
        if (command->options[i].required && !(parser->given >> i & 1))
            return tp_usage_error("--%s is required; usage: tpagent %s %s", command->options[i].name,
                                  command->name, command->usage);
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
    if (command->defaults)
        memcpy(invocation->options, command->defaults, command->options_size);

    struct parser parser = {command, invocation, arguments, 0};
    for (bool only_operands = false; *parser.next;) {
        const char *argument = *parser.next++;
        if (only_operands || argument[0] != '-' || !argument[1]) {
            invocation->operands[invocation->operand_count++] = argument;
            only_operands |= command->runs_program;
        } else if (strcmp(argument, "--") == 0) {
            only_operands = true;
        } else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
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
    free(invocation->options);
    free(invocation->operands);
}
