// What torch.profiler, through Kineto, calls the things in its traces. Their readers look for these names.
#pragma once

#include "proto/trace.pb-c.h"

struct tp_kineto_name {
    const char *category;
    const char *name;
};

// The name is what comes before the scope's own.
struct tp_kineto_name tp_kineto_scope(Tpagent__ScopeKind kind);
struct tp_kineto_name tp_kineto_call(const Tpagent__Site *site);
struct tp_kineto_name tp_kineto_transfer(Tpagent__TransferKind kind, Tpagent__HostMemory memory);

struct tp_kineto_type {
    const char *name;
    unsigned bytes;
};

// For an NcclFunction and an NcclType. A name is NULL where it is unknown.
const char *tp_kineto_collective(uint64_t function);
struct tp_kineto_type tp_kineto_type(uint64_t type);
