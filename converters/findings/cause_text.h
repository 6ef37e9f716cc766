// The one place that puts the cause of a ledger's row into words. The results are temporary text.
#pragma once

#include "converters/profile/summary.h"

// Such as "host code" and "garbage collection".
extern const char *const tp_cause_titles[TP_CAUSES];

// The cause and its line, such as "host code in tokenize (train.py:16), from next_batch (train.py:20)".
const char *tp_cause_text(const struct tp_key *cause);
// A phrase (phrase.h) of whole sentences, or NULL unless a well-known library is at work there. process may
// be NULL.
const char *tp_cause_remedy(const struct tp_key *cause, const struct tp_process_summary *process);
// The cause with the bytes of its copies, and a label if it was inferred.
const char *tp_cost_text(const struct tp_row *cost);
// ", in 25.0% of the steps", or "" for a share that is most of them, or NAN.
const char *tp_some_steps_text(double share);

// The place to look at, or NULL.
static inline const struct tp_call *tp_cause_stack(const struct tp_key *key)
{
    return key->stack ? key->stack : key->other;
}
