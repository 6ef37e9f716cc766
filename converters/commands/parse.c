// Gives scripts the command's own readers, so that a value means the same to both.
#include "common/collectors.h"
#include "common/quantity.h"
#include "common/variables.h"
#include "converters/commands/cli/command.h"

#include <strings.h>

// A complaint goes to standard output too, so that a script can put it into a message of its own.
static int answer(int status, const char *text)
{
    tp_print_line("%s", text);
    return status;
}

static int read_time(const char *text, double bare_seconds)
{
    double seconds;
    if (!tp_parse_duration(text, bare_seconds, &seconds))
        return answer(TP_EXIT_FAILED, tp_text("takes %s, not '%s'", TP_DURATION_FORMS, text));
    // Whole, for a shell's arithmetic, and rounded up, since 0 is no limit to timeout(1).
    return answer(TP_EXIT_OK, tp_text("%.0f", ceil(round(seconds * 1e6) / 1e6)));
}

static int read_percent(const char *text)
{
    double fraction;
    if (!tp_parse_percent(text, &fraction))
        return answer(TP_EXIT_FAILED, tp_text("takes %s, not '%s'", TP_PERCENT_FORMS, text));
    return answer(TP_EXIT_OK, tp_text("%.12g%%", 100 * fraction));
}

static int parse(const struct tp_invocation *invocation)
{
    const char *kind = invocation->operands[0];
    const char *text = invocation->operands[1];
    struct tp_complaint complaint;
    if (strcasecmp(kind, "seconds") == 0)
        return read_time(text, 1);
    if (strcasecmp(kind, "minutes") == 0)
        return read_time(text, 60);
    if (strcasecmp(kind, "days") == 0)
        return read_time(text, 86400);
    if (strcasecmp(kind, "percent") == 0)
        return read_percent(text);
    if (strcasecmp(kind, "labels") == 0) {
        const char *fault = tp_labels_parse(invocation->names, text, &(const struct tp_facts *){NULL});
        return fault ? answer(TP_EXIT_FAILED, fault) : TP_EXIT_OK;
    }
    if (strcasecmp(kind, "collect") == 0)
        return answer(TP_EXIT_OK, tp_parse_collection(text).off ? "off" : "on");
    if (strcasecmp(kind, "variable") == 0)
        return tp_is_unknown_variable(text, &complaint) ? answer(TP_EXIT_FAILED, complaint.text) : TP_EXIT_OK;
    if (strcasecmp(kind, "text") == 0)
        return answer(TP_EXIT_OK, text);
    return tp_usage_error("unknown kind of value '%s'; see 'tpagent parse --help'", kind);
}

const struct tp_command tp_command_parse = {
    .name = "parse",
    .usage = "KIND [--] VALUE",
    .summary = "Read a value as tpagent does, for a script.",
    .description =
        "seconds, minutes and days print a time in whole seconds, and say what a bare number counts. percent "
        "prints a percentage with its sign. collect prints on or off for a value of TPAGENT_COLLECT. labels "
        "and variable check a list of labels and a variable's name. text spells out control characters.\n"
        "For a value that is not valid, it prints the reason in place of the answer, and exits 1.",
    .checks_variables = true,
    .min_operands = 2,
    .max_operands = 2,
    .run = parse,
};
