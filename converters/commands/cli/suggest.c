#include "converters/commands/cli/suggest.h"

#include "converters/util/arena.h"
#include "converters/util/memory.h"
#include "converters/util/nearest.h"

// Compares without the dashes in front and any value behind. help is the command that lists the words.
static int refuse(const char *typed, const char *const *words, size_t count, const char *help)
{
    const char *bare = typed + strspn(typed, "-");
    char *word = tp_memdup(bare, strcspn(bare, "="));
    struct tp_nearest nearest = {0};
    for (size_t i = 0; i < count; i++)
        tp_nearest_offer(&nearest, word, words[i]);
    const char *kind = *typed == '-' ? "option" : "command";
    if (tp_nearest_slip(&nearest, word))
        tp_usage_error("unknown %s '%s'; did you mean '%s'?", kind, typed, nearest.text);
    else
        tp_usage_error("unknown %s '%s'; see 'tpagent %s%s--help'", kind, typed, help, *help ? " " : "");
    free(nearest.text);
    free(word);
    return TP_EXIT_USAGE;
}

int tp_refuse_command(const char *typed, const char *const *others)
{
    TP_ARRAY(const char *) words = {0};
    for (size_t i = 0; tp_command_names[i]; i++)
        TP_PUSH(words, tp_command_names[i]);
    for (; *others; others++)
        TP_PUSH(words, *others);
    int status = refuse(typed, words.items, words.count, "");
    free(words.items);
    return status;
}

int tp_refuse_option(const char *typed, const struct tp_command *command,
                     const struct tp_option *const *tables)
{
    TP_ARRAY(const char *) words = {0};
    struct tp_arena memory = {0};
    TP_PUSH(words, "--help");
    for (; *tables; tables++) {
        for (const struct tp_option *option = *tables; option->name; option++) {
            char *word = tp_arena_alloc(&memory, sizeof "--" + strlen(option->name));
            stpcpy(stpcpy(word, "--"), option->name);
            TP_PUSH(words, word);
        }
    }
    int status = refuse(typed, words.items, words.count, command->name);
    tp_arena_free(&memory);
    free(words.items);
    return status;
}
