// What a thread was doing at a sample or in a call, as a key with cause, detail, activity and stacks. Beyond
// the ledger's causes, it tells the work of a start-up, saving, evaluating and waiting for input. One thread
// at a time.
#pragma once

#include "converters/collect/host_log.h"

struct tp_doings {
    struct tp_cause_index causes;
    // For the current segment, by the ids of its stacks and locations.
    TP_ARRAY(struct tp_stack_doings) stacks;
    TP_ARRAY(struct tp_frame_doings) frames;
    // From the hash of each stack at which a thread was seen to wait for the GPU, to the call's name.
    struct tp_map waits;
    // When the program captured graphs.
    struct tp_periods captures;
};

// In these keys, part is TP_PART_CHECKPOINT for saving, and TP_PART_NO_WORK for a thread that is blocked as
// it would be for a request. scope is the innermost function around the model that is named like an
// evaluation, and phase is set within a model, its backward pass or an optimizer.
struct tp_key tp_doing_at_sample(struct tp_doings *doings, const struct tp_host_sample *sample,
                                 bool starts_up);
// The same where calls are not recorded, so that the stack alone must tell a wait for the GPU.
struct tp_key tp_doing_in_flight(struct tp_doings *doings, const struct tp_host_sample *sample,
                                 bool starts_up);
// cause is the number that host_log.h gave the call. python may be NULL.
struct tp_key tp_doing_in_call(struct tp_doings *doings, uint32_t cause, struct tp_stack *python,
                               bool starts_up);

void tp_doings_note_call(struct tp_doings *doings, const struct tp_timed_call *call);
void tp_doings_end_segment(struct tp_doings *doings);
void tp_doings_release(struct tp_doings *doings);
