// The language of fake_program, which tests/fake/README.md describes.
#pragma once

#include "tests/fake/fake.h"

#include <stdbool.h>
#include <stddef.h>

struct statement;

struct command {
    const char *name;
    void (*run)(const struct statement *statement);
    // The statements up to "end" are its body.
    bool has_body;
};

struct statement {
    const struct command *command;
    char *line;
    size_t count;
    char *words[16];
    struct statement *body, *next;
};

// Each ends with an empty entry.
extern const struct command cuda_commands[], graph_commands[], nvtx_commands[], process_commands[];

// The values of $i and $t.
extern _Thread_local uint64_t loop_index, thread_index;

void run_body(const struct statement *statement);

_Noreturn void fail(const char *what, const char *detail);

// Texts are expanded into a small ring of the thread's buffers, so they last for a few more calls only.
// The words after the command count from 1.
const char *word(const struct statement *statement, size_t index);
const char *option(const struct statement *statement, const char *key, const char *fallback);
bool option_is(const struct statement *statement, const char *key, const char *value);
// A sum of products, such as 1000+$t*10+$i.
uint64_t number(const char *text);
uint64_t option_number(const struct statement *statement, const char *key, uint64_t fallback);

// All threads share the names. NULL for a name that was never given.
void *named(const char *name);
void give_name(const char *name, void *handle);

// Prints the error's name on standard output, and the script goes on.
void check(CUresult result);

// Starts CUDA and gives the thread a context, as the runtime API does.
void use_gpu(void);

// What the options of a launch describe. It points into itself.
struct launch {
    CUfunction function;
    CUlaunchConfig config;
    CUlaunchAttribute cluster;
    struct {
        uint64_t duration;
        uint32_t tag;
    } arguments;
    void *parameters[2];
};

void read_launch(struct launch *launch, const struct statement *statement, const char *kernel);
CUstream read_stream(const struct statement *statement);

// A function of libNAME.so beside the program, which is loaded if it is not yet.
void *plugin_function(const char *name, const char *function);
