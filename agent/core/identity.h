// Who this process is within its cluster, and where it records. Read once at the agent's start, since the
// program may change its environment and working directory later.
#pragma once

#include "agent/core/base.h"

#include <limits.h>

enum {
    TP_NAME_BYTES = 256,
};

struct tp_identity {
    // HOST.PID.RANDOM
    char process[128];
    char host[80];
    char user[TP_NAME_BYTES];
    char command[TP_NAME_BYTES];
    char job[TP_NAME_BYTES];
    char run[TP_NAME_BYTES];
    int32_t rank;
    uint32_t world_size;
    uint32_t pid;
    uint64_t random;
    uint64_t start_ns;
    // As in Header.
    uint64_t age_ns;
    uint32_t restarts;
    // Filled in as the agent finds these libraries.
    uint32_t cupti_version;
    char python_version[16];
    // 0 unless Python is sampled.
    uint64_t sample_period_ns;
    // Absolute.
    char folder[PATH_MAX];
    // The allowed variables that are set.
    struct {
        const char *name;
        char value[TP_NAME_BYTES];
    } environment[16];
    size_t environment_count;
};

extern struct tp_identity tp_identity;

// False, after an error message, when there is no usable folder name.
bool tp_identity_read(void);
