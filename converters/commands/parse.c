// Gives scripts the command's own readers, so that a value means the same to both.
#include "common/collectors.h"
#include "common/quantity.h"
#include "common/variables.h"
#include "common/words.h"
#include "converters/commands/cli/command.h"
#include "converters/profile/labels.h"
#include "converters/util/memory.h"
#include "converters/util/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

// The answer is the output either way, so that a script can put it into a message of its own.
TP_PRINTF(2) static int answer(int status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = tp_vsprintf(format, values);
    va_end(values);
    char *safe = tp_terminal_text(text);
    puts(safe);
    free(safe);
    free(text);
    return status;
}

static int read_time(const char *text, double bare_seconds)
{
    double seconds;
    if (!tp_parse_duration(text, bare_seconds, &seconds))
        return answer(TP_EXIT_FAILED, "takes %s, not '%s'", TP_DURATION_FORMS, text);
    // Whole, for a shell's arithmetic, and rounded up, since 0 is no limit to timeout(1).
    return answer(TP_EXIT_OK, "%.0f", ceil(round(seconds * 1e6) / 1e6));
}

static int read_seconds(const char *text)
{
    return read_time(text, 1);
}

static int read_minutes(const char *text)
{
    return read_time(text, 60);
}

static int read_days(const char *text)
{
    return read_time(text, 86400);
}

static int read_percent(const char *text)
{
    double fraction;
    if (!tp_parse_percent(text, &fraction))
        return answer(TP_EXIT_FAILED, "takes %s, not '%s'", TP_PERCENT_FORMS, text);
    return answer(TP_EXIT_OK, "%.12g%%", 100 * fraction);
}

static int check_labels(const char *text)
{
    struct tp_names *names = tp_names_new();
    const char *fault = tp_labels_parse(names, text, &(const struct tp_facts *){NULL});
    tp_names_free(names);
    return fault ? answer(TP_EXIT_FAILED, "%s", fault) : TP_EXIT_OK;
}

static int read_collectors(const char *text)
{
    return answer(TP_EXIT_OK, "%s", tp_parse_collection(text).off ? "off" : "on");
}

static int check_variable(const char *name)
{
    struct tp_complaint complaint;
    return tp_is_unknown_variable(name, &complaint) ? answer(TP_EXIT_FAILED, "%s", complaint.text)
                                                    : TP_EXIT_OK;
}

static int spell_out(const char *text)
{
    return answer(TP_EXIT_OK, "%s", text);
}

static int parse(const struct tp_invocation *invocation)
{
    static const struct {
        const char *name;
        int (*read)(const char *text);
    } kinds[] = {
        {"seconds", read_seconds},    {"minutes", read_minutes}, {"days", read_days},
        {"percent", read_percent},    {"labels", check_labels},  {"collect", read_collectors},
        {"variable", check_variable}, {"text", spell_out},
    };
    const char *kind = invocation->operands[0];
    for (size_t i = 0; i < TP_COUNT(kinds); i++)
        if (tp_is_word(kind, strlen(kind), kinds[i].name))
            return kinds[i].read(invocation->operands[1]);
    return tp_usage_error("unknown kind of value '%s'; see 'tpagent parse --help'", kind);
}

const struct tp_command tp_command_parse = {
    .name = "parse",
    .usage = "KIND [--] VALUE",
    .summary = "Read a value as tpagent does, for a script.",
    .description =
        "seconds, minutes and days print a time in whole seconds, and say what a bare number counts. percent "
        "prints a percentage with its sign. collect prints on or off for a value of TPAGENT_COLLECT. labels "
        "and "
        "variable check a list of labels and a variable's name. text spells out control characters.\n"
        "For a value that is not valid, it prints the reason in place of the answer, and exits 1.",
    .checks_variables = true,
    .min_operands = 2,
    .max_operands = 2,
    .run = parse,
};
