// What the agent knows of inference servers: the functions that begin a batch, pad it, or show that there is
// no work, and how to read their arguments. Everything here needs the GIL.
#pragma once

#include "agent/context/python/hooks.h"
#include "proto/trace.pb-c.h"

struct tp_batch_facts {
    bool is_empty;
    // "prefill", "decode" or "mixed", or NULL where it is not known.
    const char *kind;
    // Each is at most 0 where it is not known.
    int64_t requests, tokens, padded_tokens;
};

enum tp_server_role {
    // It runs a batch, which may be empty.
    TP_RUNS_BATCH,
    // A batch calls it, and it tells the padded tokens.
    TP_TELLS_PADDING,
    // The server has no work as it is called, or as it returns, if the batch that is read is empty.
    TP_MAY_WAIT,
    TP_ENDS_WORK,
};

struct tp_server_function {
    Tpagent__StepMarker server;
    // As in TPAGENT_STEP.
    const char *name;
    enum tp_server_role role;
    struct tp_batch_facts (*read)(const struct tp_py_call *call);
};

enum {
    TP_SERVER_FUNCTIONS = 12,
};

extern const struct tp_server_function tp_server_functions[TP_SERVER_FUNCTIONS];
