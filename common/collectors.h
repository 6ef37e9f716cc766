// What TPAGENT_COLLECT asks for. Callable from any thread.
#pragma once

#include <stdbool.h>

enum tp_collect {
    TP_COLLECT_PYTHON = 1 << 0,
    TP_COLLECT_NATIVE = 1 << 1,
    TP_COLLECT_ARGS = 1 << 2,
    TP_COLLECT_NVTX = 1 << 3,
    TP_COLLECT_IR = 1 << 4,
    TP_COLLECT_HOST = 1 << 5,
    TP_COLLECT_OPS = 1 << 6,
    TP_COLLECT_NCCL = 1 << 7,
    TP_COLLECT_GPU = 1 << 8,
    TP_COLLECT_LINES = 1 << 9,
    TP_COLLECT_TENSORS = 1 << 10,
};

enum {
    TP_COLLECTOR_COUNT = 11,
};

// By bit number. It ends with NULL.
extern const char *const tp_collector_names[TP_COLLECTOR_COUNT + 1];

struct tp_collection {
    // The process is to be left untouched.
    bool off;
    unsigned chosen;
    // Those that no other setting may turn on.
    unsigned refused;
    bool has_unknown_word;
};

// text may be NULL. An unknown word may have been meant to leave something out, so with one, only the
// collectors that are named are chosen.
struct tp_collection tp_parse_collection(const char *text);
