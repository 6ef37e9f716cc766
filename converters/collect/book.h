// Sums what is charged to each blame: for the open step, and over the steps that were kept. A zeroed book is
// empty. One thread at a time.
#pragma once

#include "converters/collect/blames.h"

struct tp_amount {
    uint64_t ns;
    uint64_t events;
    uint64_t bytes;
};

struct tp_account {
    struct tp_amount open;
    struct tp_amount kept;
    uint64_t steps;
    // The last event that it counted.
    uint64_t event;
    bool touched;
};

struct tp_posting {
    uint32_t blame;
    struct tp_amount amount;
};

struct tp_slow_entry {
    struct tp_slow_step step;
    TP_ARRAY(struct tp_posting) postings;
};

struct tp_book {
    // By the blames' numbers, and those of them that the open step has.
    TP_ARRAY(struct tp_account) accounts;
    TP_ARRAY(uint32_t) touched;
    // The caller raises it for each gap, copy, run or call.
    uint64_t event;
    // The slowest first.
    struct tp_slow_entry slowest[TP_KEPT_SLOW_STEPS];
    size_t slow_count;
    uint64_t steps;
};

void tp_book_open_account(struct tp_book *book, uint32_t blame);

// Adds time to an event that was counted before.
static inline struct tp_account *tp_book_extend(struct tp_book *book, uint32_t blame, uint64_t ns)
{
    if (blame >= book->accounts.count || !book->accounts.items[blame].touched)
        tp_book_open_account(book, blame);
    book->accounts.items[blame].open.ns += ns;
    return &book->accounts.items[blame];
}

// Adds time, and counts the current event unless the blame has it.
static inline struct tp_account *tp_book_charge(struct tp_book *book, uint32_t blame, uint64_t ns)
{
    struct tp_account *account = tp_book_extend(book, blame, ns);
    account->open.events += account->event != book->event;
    account->event = book->event;
    return account;
}

// Both end the open step, which counts `weight` times. step may be NULL, and is otherwise a candidate for the
// slowest.
void tp_book_keep(struct tp_book *book, const struct tp_slow_step *step, uint32_t weight);
void tp_book_discard(struct tp_book *book);

// All kept charges but compute, by falling time. The least lose their stacks. The caller releases them.
struct tp_charges tp_book_charges(const struct tp_book *book, const struct tp_blames *blames,
                                  struct tp_names *names);
// Fills the ledger's slowest steps.
void tp_book_slowest(const struct tp_book *book, const struct tp_blames *blames, struct tp_names *names,
                     struct tp_gpu_ledger *ledger);
void tp_book_release(struct tp_book *book);
