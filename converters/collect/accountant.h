// Keeps the ledgers of one process, in bounded memory. It must see all of the process's events, whatever the
// selection, segment after segment. It uses no slots. One thread at a time.
#pragma once

#include "converters/collect/sweep.h"
#include "converters/profile/ledger.h"
#include "converters/trace/events.h"

struct tp_accountant;

// Its state is a tp_accountant.
extern const struct tp_consumer tp_accounting;

// The process's steps must have been sought. Only the selection's times count.
struct tp_accountant *tp_accountant_new(const struct tp_process *process,
                                        const struct tp_selection *selection);
// Call after the last segment.
void tp_accountant_drain(struct tp_accountant *accountant);
// Fills result with pointers from names, and frees the accountant.
void tp_accountant_finish(struct tp_accountant *accountant, struct tp_names *names,
                          struct tp_process_steps *result);

// All of the above, in a pass of its own. The caller releases result.
void tp_account_for_process(const struct tp_process *process, const struct tp_selection *selection,
                            struct tp_step_watcher watcher, struct tp_names *names,
                            struct tp_process_steps *result);
