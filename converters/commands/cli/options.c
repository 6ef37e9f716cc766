// Not getopt_long, which would take an abbreviation such as --ker, and so break scripts when an option is
// added.
#include "converters/commands/cli/cli.h"

#include "common/quantity.h"

#include <strings.h>

const struct tp_option tp_selection_options[] = {
    {"run", 0, TP_OPTION_LIST, "ID|all",
     .help = "Read this run, or all, not each folder's newest. May be repeated."},
    {"host", 0, TP_OPTION_LIST, "GLOB", .help = "Keep the processes of these hosts. May be repeated."},
    {"rank", 0, TP_OPTION_RANKS, "N",
     .help = "Keep the processes of these ranks, such as 3 or 0,4-7. May be repeated."},
    {"kernel", 0, TP_OPTION_LIST, "GLOB",
     .help = "Keep the kernels whose symbol, signature or function name matches. May be repeated."},
    {"nvtx", 0, TP_OPTION_LIST, "GLOB",
     .help = "Keep the kernels launched within a matching NVTX range. May be repeated."},
    {"from", 0, TP_OPTION_SECONDS, "SECONDS", .value.real = -1,
     .help = "Keep what starts at least this long after the run's first kernel."},
    {"to", 0, TP_OPTION_SECONDS, "SECONDS", .value.real = -1, .help = "Keep what starts before then."},
    {"steady", 0, TP_OPTION_FLAG,
     .help = "Leave out the steps of warm-up, all before them, and autotuners' trials."},
    {"step", 0, TP_OPTION_TEXT, "GLOB",
     .help = "Take the matching NVTX ranges for steps, in place of the program's own loop, or the calls of a "
             "Python function, as package.module:Class.method."},
    {"own", 0, TP_OPTION_LIST, "GLOB",
     .help = "Count these files as your own code, such as '*/transformers/*'. May be repeated."},
    {0},
};

const struct tp_option_value *tp_option(const struct tp_invocation *invocation, const char *name)
{
    TP_EACH(option, invocation->options)
        if (strcmp(option->name, name) == 0)
            return &option->value;
    abort();
}

static struct tp_selection selection_of(const struct tp_invocation *invocation)
{
    return (struct tp_selection){
        .runs = tp_option(invocation, "run")->list,
        .hosts = tp_option(invocation, "host")->list,
        .ranks = tp_option(invocation, "rank")->ranks,
        .kernels = tp_option(invocation, "kernel")->list,
        .ranges = tp_option(invocation, "nvtx")->list,
        .from = tp_option(invocation, "from")->real,
        .to = tp_option(invocation, "to")->real,
        .steady = tp_option(invocation, "steady")->given,
        .step = tp_option(invocation, "step")->text,
        .own = tp_option(invocation, "own")->list,
    };
}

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
    if (tp_is_slip(word, nearest.distance))
        return tp_usage_error("unknown %s '%s'; did you mean '%s'?", kind, typed, meant);
    return tp_usage_error("unknown %s '%s'; see 'tpagent %s%s--help'", kind, typed, command,
                          *command ? " " : "");
}

static bool choose(const char *const *choices, const char *text, int64_t *index)
{
    for (*index = 0; choices[*index]; ++*index)
        if (strcasecmp(choices[*index], text) == 0)
            return true;
    return false;
}

static bool choose_several(const char *const *choices, const char *text, int64_t *set)
{
    TP_FREED char *copy = tp_strdup(text);
    *set = 0;
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        int64_t index;
        if (!choose(choices, word, &index))
            return false;
        *set |= INT64_C(1) << index;
    }
    return true;
}

static bool add_ranks(const char *value, tp_rank_list *ranks)
{
    TP_FREED char *copy = tp_strdup(value);
    bool valid = true;
    for (char *rest = copy, *last; valid && (last = strsep(&rest, ","));) {
        const char *first = strsep(&last, "-");
        struct tp_rank_range range = {.typed = value};
        valid = tp_parse_count(first, &range.first) && tp_parse_count(last ? last : first, &range.last) &&
                range.first <= range.last;
        TP_PUSH(*ranks, range);
    }
    return valid;
}

// Reads the value's text. Returns NULL, or else the form that it should have had.
static const char *read_value(struct tp_option *option)
{
    struct tp_option_value *value = &option->value;
    switch (option->type) {
    case TP_OPTION_FLAG:
        return value->text ? "no value" : NULL;
    case TP_OPTION_TEXT:
        break;
    case TP_OPTION_PATH:
        return *value->text ? NULL : "a path";
    case TP_OPTION_LIST:
        TP_PUSH(value->list.texts, value->text);
        break;
    case TP_OPTION_RANKS:
        return add_ranks(value->text, &value->ranks) ? NULL : "a whole number, or several as in 0,4-7";
    case TP_OPTION_CHOICE:
        if (!choose(option->choices, value->text, &value->integer))
            return tp_text("one of %s", tp_joined_words(option->choices, ", "));
        break;
    case TP_OPTION_CHOICES:
        if (!choose_several(option->choices, value->text, &value->integer))
            return tp_text("one of %s, or several with commas", tp_joined_words(option->choices, ", "));
        break;
    case TP_OPTION_COUNT:
        return tp_parse_count(value->text, &value->integer) ? NULL : "a whole number, 0 or more";
    case TP_OPTION_BYTES:
        return tp_parse_bytes(value->text, &value->integer) ? NULL : "a size such as 64K or 2G";
    case TP_OPTION_SECONDS:
        return tp_parse_seconds(value->text, &value->real) ? NULL : TP_DURATION_FORMS;
    case TP_OPTION_FRACTION:
        return tp_parse_percent(value->text, &value->real) ? NULL : TP_PERCENT_FORMS;
    }
    return NULL;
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

// text is its attached value. Without one, it may take the next argument.
static int apply(struct tp_option *option, const char *text, const char *const **next)
{
    struct tp_option_value *value = &option->value;
    if (option->type != TP_OPTION_FLAG) {
        text = text ? text : *(*next)++;
        if (!text)
            return tp_usage_error("--%s needs a value", option->name);
        bool adds_up = option->type == TP_OPTION_LIST || option->type == TP_OPTION_RANKS;
        if (value->given && !adds_up && strcmp(value->text, text) != 0)
            tp_warn("--%s takes one value, so '%s' replaces '%s'", option->name, text, value->text);
    }
    value->given = true;
    value->text = text;
    const char *form = read_value(option);
    return form ? tp_usage_error("--%s takes %s, not '%s'", option->name, form, text) : TP_EXIT_OK;
}

static int parse_option(const struct tp_command *command, struct tp_invocation *invocation,
                        const char *argument, const char *const **next)
{
    const char *known = "--help";
    TP_EACH(option, invocation->options) {
        if (is_named(option, argument))
            return apply(option, attached_value(argument), next);
        known = tp_text("%s --%s", known, option->name);
    }
    return tp_refuse_word(argument, known, command->name);
}

static int check_complete(const struct tp_command *command, const struct tp_invocation *invocation)
{
    const char *usage = tp_text("usage: tpagent %s %s", command->name, command->usage);
    if (invocation->operand_count < command->min_operands)
        return tp_usage_error("an argument is missing; %s", usage);
    if (invocation->operand_count > command->max_operands)
        return tp_usage_error("unexpected argument '%s'; %s", invocation->operands[command->max_operands],
                              usage);
    TP_EACH(option, invocation->options)
        if (option->required && !option->value.given)
            return tp_usage_error("--%s is required; %s", option->name, usage);
    if (invocation->selection.to >= 0 && invocation->selection.from >= invocation->selection.to)
        return tp_usage_error("--from must be less than --to");
    return TP_EXIT_OK;
}

int tp_parse_options(const struct tp_command *command, const char *const *arguments,
                     struct tp_invocation *invocation)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    *invocation =
        (struct tp_invocation){.operands = tp_alloc(count + 1, sizeof(char *)), .names = tp_names_new()};
    for (const struct tp_option *option = command->options; option && option->name; option++)
        TP_PUSH(invocation->options, *option);
    for (const struct tp_option *option = tp_selection_options; command->selects && option->name; option++)
        TP_PUSH(invocation->options, *option);

    for (bool only_operands = false; *arguments;) {
        const char *argument = *arguments++;
        if (only_operands || argument[0] != '-' || !argument[1]) {
            invocation->operands[invocation->operand_count++] = argument;
            only_operands |= command->runs_program;
        } else if (strcmp(argument, "--") == 0) {
            only_operands = true;
        } else if (tp_equals_any(argument, TP_WORDS("--help", "-h"))) {
            invocation->wants_help = true;
            return TP_EXIT_OK;
        } else if (parse_option(command, invocation, argument, &arguments) != TP_EXIT_OK) {
            return TP_EXIT_USAGE;
        }
    }
    invocation->selection = command->selects ? selection_of(invocation) : TP_SELECT_DEFAULT;
    invocation->selection.unmatched = &invocation->unmatched;
    return check_complete(command, invocation);
}

void tp_invocation_release(struct tp_invocation *invocation)
{
    TP_EACH(option, invocation->options) {
        free(option->value.list.texts.items);
        free(option->value.ranks.items);
    }
    free(invocation->options.items);
    free(invocation->operands);
    tp_unmatched_release(&invocation->unmatched);
    tp_names_free(invocation->names);
}
