// Arguments, separated by newlines, through the option table of every command.
#include "converters/commands/cli/cli.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tp_fuzz_silence();
    char *text = tp_memdup(data, size);
    TP_ARRAY(const char *) arguments = {0};
    for (char *rest = text; rest;)
        TP_PUSH(arguments, strsep(&rest, "\n"));
    TP_PUSH(arguments, NULL);
    for (size_t i = 0; tp_commands[i]; i++) {
        const struct tp_command *command = tp_commands[i];
        struct tp_invocation invocation;
        if (tp_parse_options(command, arguments.items, &invocation) == TP_EXIT_OK && !invocation.wants_help &&
            (invocation.operand_count < command->min_operands ||
             invocation.operand_count > command->max_operands ||
             invocation.operands[invocation.operand_count]))
            abort();
        tp_invocation_release(&invocation);
    }
    tp_free_temporaries();
    free(arguments.items);
    free(text);
    return 0;
}
