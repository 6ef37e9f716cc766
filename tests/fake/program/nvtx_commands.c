// Commands for NVTX. They do not start CUDA.
#include "tests/fake/plugins/nvtx.h"
#include "tests/fake/program/script.h"

#define NVTX(function)                                                                                       \
    ((__typeof__(function) *)plugin_function(option(statement, "copy", "nvtx_a"), #function))
#define TEXT(text)                                                                                           \
    (&(struct nvtx_text){text, option(statement, "domain", ""), option(statement, "form", "ascii")})

static void run_push(const struct statement *statement)
{
    NVTX(nvtx_push)(TEXT(word(statement, 1)));
}

static void run_pop(const struct statement *statement)
{
    NVTX(nvtx_pop)(TEXT(""));
}

static void run_mark(const struct statement *statement)
{
    NVTX(nvtx_mark)(TEXT(word(statement, 1)));
}

static void run_start(const struct statement *statement)
{
    uint64_t range = NVTX(nvtx_start)(TEXT(word(statement, 1)));
    give_name(word(statement, 1), (void *)(uintptr_t)range);
}

static void run_stop(const struct statement *statement)
{
    NVTX(nvtx_stop)(TEXT(""), (uintptr_t)named(word(statement, 1)));
}

const struct command nvtx_commands[] = {
    {"push", run_push}, {"pop", run_pop}, {"mark", run_mark}, {"start", run_start}, {"stop", run_stop}, {0},
};
