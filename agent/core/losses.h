// What could not be recorded, counted by any thread and written into every frame. See Totals in trace.proto.
#pragma once

#include "agent/core/base.h"

struct tp_lost {
    _Atomic uint64_t cupti_dropped;
    _Atomic uint64_t overflow_runs;
    _Atomic uint64_t skipped_runs;
    _Atomic uint64_t contexts;
    _Atomic uint64_t transfers;
    _Atomic uint64_t spans;
    _Atomic uint64_t blobs;
    _Atomic uint64_t calls;
    _Atomic uint64_t samples;
    _Atomic uint64_t torn_samples;
    _Atomic uint64_t step_marks;
    // After one, no communicator's counts can be trusted.
    _Atomic uint64_t nccl_events;
    // Runs whose launch record was lost. They should arrive without a launch.
    _Atomic uint64_t runs_without_launch;
    // Changes to graph nodes that the writer missed. It can trust no node that it knew before one.
    _Atomic uint64_t node_changes;
    // The same, for times in which nodes could have changed unseen.
    _Atomic uint64_t node_doubts;
    _Atomic uint64_t lazy_loads_end_ns;
    // Runs of earlier replays that arrive from now on have false times.
    _Atomic uint64_t spoiled_replays_end_ns;
    // Launches made before this time will get no more runs.
    _Atomic uint64_t detached_ns;
    _Atomic uint32_t detaches;
    // A constant string, or NULL.
    _Atomic(const char *) attached_because;
    // A string that the driver owns, or NULL.
    _Atomic(const char *) device_fault;
};

extern struct tp_lost tp_lost;
