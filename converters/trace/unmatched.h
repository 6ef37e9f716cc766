// Watches a selection at work, to tell the user which of its terms matched nothing and what came nearest.
// Any thread may call. A NULL watcher watches nothing.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tp_unmatched;

struct tp_unmatched *tp_unmatched_new(void);
void tp_unmatched_free(struct tp_unmatched *watcher);

// Each notes that `--option typed` was tried on a candidate. option and typed must outlive the watcher, and
// the address of typed identifies the term.
void tp_unmatched_note(struct tp_unmatched *watcher, const char *option, const char *typed, bool matched,
                       const char *candidate);
// distance is 0 for a match.
void tp_unmatched_note_rank(struct tp_unmatched *watcher, const char *typed, uint64_t distance, int32_t rank);

// The error for a selection that keeps no process, with the terms that matched none.
void tp_unmatched_error(struct tp_unmatched *watcher);
// Warns of the terms that never matched, and that no error has named.
void tp_unmatched_warn(struct tp_unmatched *watcher);
