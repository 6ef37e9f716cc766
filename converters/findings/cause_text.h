// Puts a blame into words. The caller frees each char *. Callable from any thread.
#pragma once

#include "converters/profile/ledger.h"

// Such as "host code" and "garbage collection".
extern const char *const tp_cause_titles[TP_CAUSES];

// A phrase with the cause and its line, such as "host code in tokenize (train.py:16), from next_batch
// (train.py:20)" or "the wait in cuStreamSynchronize at log (train.py:25)".
char *tp_cause_text(const struct tp_key *blame);
