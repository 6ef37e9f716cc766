// The parts of the fake libcupti. FAKE_CUPTI_VERSION says which release it is built as.
#pragma once

#include "tests/fake/hooks.h"

#pragma GCC visibility push(hidden)

// Attaches to the driver, and gives the result of a call that may be made to fail.
CUptiResult cupti_enter(void);

void activity_record(const struct fake_work *work);
void sampling_record(const struct fake_work *work);
// Disables every kind. The buffers that are out never come back.
// Whether recorded work is still running, and will for ever.
bool activity_never_ends(void);
void activity_finalize(void);

// Records, in the layout of this release. Times are CLOCK_MONOTONIC until records_complete.
size_t record_size(CUpti_ActivityKind kind);
void record_write(uint8_t *at, const struct fake_work *work);
// Notes a graph kernel's run. One that is not recorded overwrites the end of the node's last recorded run.
void records_note_replay(const struct fake_work *work, bool recorded);
// Moves times to the client's clock, and shuffles the records if that is set. Unfinished work gets zero
// times, and so does all work in a buffer that holds a device fault.
void records_complete(uint8_t *records, size_t size, int64_t clock_offset, bool faulted);

#pragma GCC visibility pop

#define CUPTI_ENTER()                                                                                        \
    do {                                                                                                     \
        CUptiResult entered = cupti_enter();                                                                 \
        if (entered != CUPTI_SUCCESS)                                                                        \
            return entered;                                                                                  \
    } while (0)
