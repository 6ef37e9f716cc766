// Reads a script from a file or standard input, and runs each statement as soon as it is complete.
#include "tests/fake/program/script.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TEXT_BUFFERS = 8,
    TEXT_BYTES = 1024,
    SCRIPT_ERROR = 97,
};

_Thread_local uint64_t loop_index, thread_index;

void fail(const char *what, const char *detail)
{
    (void)fprintf(stderr, "fake_program: %s: %s\n", what, detail);
    _exit(SCRIPT_ERROR);
}

static const char *expand(const char *text)
{
    static _Thread_local char buffers[TEXT_BUFFERS][TEXT_BYTES];
    static _Thread_local size_t turn;
    if (!strpbrk(text, "$%"))
        return text;
    if (strlen(text) > TEXT_BYTES / 10)
        fail("too long to expand", text);
    char *start = buffers[turn++ % TEXT_BUFFERS];
    char *out = start;
    while (*text) {
        if (text[0] == '$' && text[1]) {
            out += sprintf(out, "%ju", (uintmax_t)(text[1] == 't' ? thread_index : loop_index));
            text += 2;
        } else if (text[0] == '%' && text[1] && text[2]) {
            *out++ = (char)strtoul((char[]){text[1], text[2], 0}, NULL, 16);
            text += 3;
        } else {
            *out++ = *text++;
        }
    }
    *out = 0;
    return start;
}

const char *word(const struct statement *statement, size_t index)
{
    if (index >= statement->count)
        fail("a word is missing", statement->words[0]);
    return expand(statement->words[index]);
}

const char *option(const struct statement *statement, const char *key, const char *fallback)
{
    size_t length = strlen(key);
    for (size_t i = 1; i < statement->count; i++)
        if (strncmp(statement->words[i], key, length) == 0 && statement->words[i][length] == '=')
            return expand(statement->words[i] + length + 1);
    return fallback;
}

bool option_is(const struct statement *statement, const char *key, const char *value)
{
    return strcmp(option(statement, key, ""), value) == 0;
}

uint64_t number(const char *text)
{
    uint64_t sum = 0;
    uint64_t product = 1;
    for (char *end = NULL; !end || *end; text = end + 1) {
        product *= strtoull(text, &end, 0);
        if (end == text)
            fail("not a number", text);
        if (*end != '*') {
            sum += product;
            product = 1;
        }
    }
    return sum;
}

uint64_t option_number(const struct statement *statement, const char *key, uint64_t fallback)
{
    const char *text = option(statement, key, NULL);
    return text ? number(text) : fallback;
}

struct name {
    const char *text;
    void *handle;
};

static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static void *names;

static void lock_names(void)
{
    pthread_mutex_lock(&names_lock);
}

static void unlock_names(void)
{
    pthread_mutex_unlock(&names_lock);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct name *)left)->text, ((const struct name *)right)->text);
}

void *named(const char *name)
{
    lock_names();
    struct name **found = tfind(&(struct name){name, NULL}, &names, compare_names);
    void *handle = found ? (*found)->handle : NULL;
    unlock_names();
    return handle;
}

void give_name(const char *name, void *handle)
{
    lock_names();
    struct name **found = tfind(&(struct name){name, NULL}, &names, compare_names);
    if (!found) {
        struct name *entry = malloc(sizeof *entry);
        if (!entry || !(entry->text = strdup(name)) || !(found = tsearch(entry, &names, compare_names)))
            fail("out of memory", name);
    }
    (*found)->handle = handle;
    unlock_names();
}

static const struct command *command_named(const char *name)
{
    const struct command *tables[] = {cuda_commands, graph_commands, nvtx_commands, process_commands, NULL};
    for (size_t i = 0; tables[i]; i++)
        for (const struct command *command = tables[i]; command->name; command++)
            if (strcmp(command->name, name) == 0)
                return command;
    fail("unknown command", name);
}

// NULL at "end" and at the end of the input.
static struct statement *read_statement(FILE *input)
{
    struct statement read = {0};
    for (size_t capacity = 0; !read.count && getline(&read.line, &capacity, input) >= 0;) {
        char *rest = NULL;
        for (char *at = read.line; (at = strtok_r(at, " \n", &rest)); at = NULL) {
            if (read.count == sizeof read.words / sizeof *read.words)
                fail("too many words", read.words[0]);
            read.words[read.count++] = at;
        }
    }
    if (!read.count || strcmp(read.words[0], "end") == 0) {
        free(read.line);
        return NULL;
    }
    read.command = command_named(read.words[0]);
    for (struct statement **link = &read.body; read.command->has_body && (*link = read_statement(input));)
        link = &(*link)->next;
    struct statement *statement = malloc(sizeof read);
    if (!statement)
        fail("out of memory", read.words[0]);
    *statement = read;
    return statement;
}

void run_body(const struct statement *statement)
{
    for (statement = statement->body; statement; statement = statement->next)
        statement->command->run(statement);
}

// Statements are kept, since threads and exit handlers may still run them.
static struct statement *script;

int main(int count, char **arguments)
{
    FILE *input = count > 1 ? fopen(arguments[1], "re") : stdin;
    if (!input)
        fail("cannot open", arguments[1]);
    pthread_atfork(lock_names, unlock_names, unlock_names);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (struct statement **link = &script; (*link = read_statement(input)); link = &(*link)->next)
        (*link)->command->run(*link);
    return 0;
}
