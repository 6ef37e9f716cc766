// Finds what a job that has stopped is waiting for, from each rank's count of the operations that it asked
// for. The result points into its summary.
#pragma once

#include "converters/profile/ledger.h"

// In the order in which they are reported.
enum tp_blockage_kind {
    // The ranks asked for different operations.
    TP_BLOCKAGE_MISMATCH,
    TP_BLOCKAGE_DEAD,
    // A rank lives, and has not asked for it.
    TP_BLOCKAGE_MISSING,
    // Every rank that has a trace asked for it.
    TP_BLOCKAGE_UNKNOWN,
};

enum tp_fate {
    TP_FATE_RUNNING,
    TP_FATE_STALLED,
    TP_FATE_EXITED,
    // Its trace stops early.
    TP_FATE_DEAD,
};

struct tp_participant {
    const struct tp_process_summary *process;
    const Tpagent__Communicator *communicator;
    enum tp_fate fate;
    bool entered;
    // It has not entered, and waits in another blockage.
    bool blocked;
    // What it asked for in the operation's place, or NULL.
    const Tpagent__NcclOperation *instead;
};

// An operation that cannot finish. With a dead rank, whose last moments are lost, the last that the others
// asked for.
struct tp_blockage {
    enum tp_blockage_kind kind;
    // NULL if it is no longer among a rank's latest.
    const Tpagent__NcclOperation *operation;
    // A rank's `instead` is what follows that operation in the others' loop.
    bool skipped;
    // By rank.
    TP_ARRAY(struct tp_participant) participants;
    // Ranks of the communicator that have no trace among the inputs, or only one from an earlier moment.
    size_t unrecorded;
};

struct tp_hangs {
    // At most one for each communicator. The first is the origin.
    TP_ARRAY(struct tp_blockage) blockages;
    TP_ARRAY(const struct tp_process_summary *) stalled;
};

struct tp_hangs tp_find_hangs(const struct tp_summary *summary);
void tp_hangs_release(struct tp_hangs *hangs);
