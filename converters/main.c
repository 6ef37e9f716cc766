#include "common/variables.h"
#include "converters/commands/cli/cli.h"
#include "converters/knowledge/naming.h"
#include "converters/util/output.h"

#include <malloc.h>
#include <signal.h>
#include <unistd.h>

static void die_tidily(int signal_number)
{
    tp_output_remove_unfinished();
    raise(signal_number);
}

static void remove_outputs_at_death(void)
{
    at_quick_exit(tp_output_remove_unfinished);
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < TP_COUNT(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(signals[i],
                      &(struct sigaction){.sa_handler = die_tidily, .sa_flags = (int)SA_RESETHAND}, NULL);
    }
    // A file size limit then fails the write, with a message.
    signal(SIGXFSZ, SIG_IGN);
}

static void warn_of_unknown_variables(void)
{
    struct tp_complaint complaint;
    for (char **entry = environ; *entry; entry++)
        if (tp_is_unknown_variable(*entry, &complaint))
            tp_warn("%s", complaint.text);
}

static int run_command(const struct tp_command *command, const char *const *arguments)
{
    TP_SCOPED(tp_invocation) invocation;
    int status = tp_parse_options(command, arguments, &invocation);
    if (invocation.wants_help)
        tp_write_command_help(command);
    if (invocation.wants_help || status != TP_EXIT_OK)
        return status;
    // A program must inherit the signal handling that tpagent was given.
    if (!command->runs_program)
        remove_outputs_at_death();
    if (!command->checks_variables)
        warn_of_unknown_variables();
    tp_set_own_files(invocation.selection.own.texts.items, invocation.selection.own.texts.count);
    status = command->run(&invocation);
    tp_unmatched_warn(&invocation.unmatched);
    return status;
}

static int dispatch(const char *const *arguments)
{
    const char *first = arguments[0];
    if (!first)
        return tp_usage_error("no command given; see 'tpagent --help'");
    bool asks_about_next = arguments[1] && tp_equals_any(first, TP_WORDS("help", "--help", "-h"));
    first = asks_about_next ? arguments[1] : first;
    const char *const *rest = asks_about_next ? TP_WORDS("--help") : arguments + 1;
    for (size_t i = 0; tp_commands[i]; i++)
        if (strcmp(first, tp_commands[i]->name) == 0)
            return run_command(tp_commands[i], rest);
    return tp_write_page_named(first);
}

int main(int argc, char **argv)
{
    // Each of malloc's arenas reserves 64 MB of address space, which counts against ulimit -v.
    mallopt(M_ARENA_MAX, 4);
    int status = dispatch((const char *const *)argv + (argc > 0));
    tp_free_temporaries();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == TP_EXIT_OK)
        status = tp_error("cannot write standard output: %s", strerror(errno));
    return status;
}
