#include "converters/collect/book.h"

enum {
    CHARGES_WITH_STACKS = 96,
};

void tp_book_open_account(struct tp_book *book, uint32_t blame)
{
    while (book->accounts.count <= blame)
        TP_PUSH(book->accounts, (struct tp_account){0});
    book->accounts.items[blame].touched = true;
    TP_PUSH(book->touched, blame);
}

static void keep_if_slow(struct tp_book *book, const struct tp_slow_step *step)
{
    size_t at = book->slow_count;
    while (at && tp_entries_sum(book->slowest[at - 1].step.ns) < tp_entries_sum(step->ns))
        at--;
    if (at == TP_KEPT_SLOW_STEPS)
        return;
    book->slow_count += book->slow_count < TP_KEPT_SLOW_STEPS;
    struct tp_slow_entry entry = {*step, book->slowest[book->slow_count - 1].postings};
    memmove(book->slowest + at + 1, book->slowest + at, (book->slow_count - at - 1) * sizeof entry);
    entry.postings.count = 0;
    for (size_t i = 0; i < book->touched.count; i++) {
        uint32_t blame = book->touched.items[i];
        TP_PUSH(entry.postings, (struct tp_posting){blame, book->accounts.items[blame].open});
    }
    book->slowest[at] = entry;
}

void tp_book_keep(struct tp_book *book, const struct tp_slow_step *step, uint32_t weight)
{
    if (step)
        keep_if_slow(book, step);
    for (size_t i = 0; i < book->touched.count; i++) {
        struct tp_account *account = &book->accounts.items[book->touched.items[i]];
        account->kept.ns += weight * account->open.ns;
        account->kept.events += weight * account->open.events;
        account->kept.bytes += weight * account->open.bytes;
        account->steps += weight;
    }
    book->steps += weight;
    tp_book_discard(book);
}

void tp_book_discard(struct tp_book *book)
{
    for (size_t i = 0; i < book->touched.count; i++) {
        struct tp_account *account = &book->accounts.items[book->touched.items[i]];
        account->open = (struct tp_amount){0};
        account->touched = false;
    }
    book->touched.count = 0;
}

static struct tp_charge charge_of(struct tp_blame blame, struct tp_amount amount, uint64_t steps)
{
    return (struct tp_charge){blame, (double)amount.ns, (double)amount.events, (double)amount.bytes,
                              (double)steps};
}

struct tp_charges tp_book_charges(const struct tp_book *book, const struct tp_blames *blames,
                                  struct tp_names *names)
{
    struct tp_charges all = {0}, kept = {0};
    for (uint32_t blame = 0; blame < book->accounts.count; blame++) {
        const struct tp_account *account = &book->accounts.items[blame];
        if (account->steps && tp_blame_at(blames, blame)->cause != TPAGENT__CAUSE__CAUSE_COMPUTE)
            TP_PUSH(all.rows, charge_of(*tp_blame_at(blames, blame), account->kept, account->steps));
    }
    tp_charges_sort(&all);
    for (size_t i = 0; i < all.rows.count; i++) {
        struct tp_charge charge = all.rows.items[i];
        if (i >= CHARGES_WITH_STACKS)
            charge.blame.stack = charge.blame.other = NULL;
        charge.blame = tp_blame_copy(names, charge.blame);
        tp_charges_add(&kept, &charge, 1);
    }
    tp_charges_release(&all);
    tp_charges_sort(&kept);
    return kept;
}

static void find_excesses(const struct tp_book *book, const struct tp_blames *blames,
                          const struct tp_slow_entry *entry, struct tp_charges *excesses)
{
    for (size_t i = 0; book->steps > 1 && i < entry->postings.count; i++) {
        struct tp_posting posting = entry->postings.items[i];
        uint64_t usual_ns =
            (book->accounts.items[posting.blame].kept.ns - posting.amount.ns) / (book->steps - 1);
        if (posting.amount.ns <= usual_ns)
            continue;
        posting.amount.ns -= usual_ns;
        TP_PUSH(excesses->rows, charge_of(*tp_blame_at(blames, posting.blame), posting.amount, 1));
    }
    tp_charges_sort(excesses);
}

void tp_book_slowest(const struct tp_book *book, const struct tp_blames *blames, struct tp_names *names,
                     struct tp_gpu_ledger *ledger)
{
    ledger->slow_count = book->slow_count;
    for (size_t i = 0; i < book->slow_count; i++) {
        struct tp_slow_step *step = &ledger->slowest[i];
        struct tp_charges excesses = {0};
        find_excesses(book, blames, &book->slowest[i], &excesses);
        *step = book->slowest[i].step;
        step->excess_count = TP_MIN(excesses.rows.count, (size_t)TP_KEPT_EXCESSES);
        for (size_t k = 0; k < step->excess_count; k++) {
            step->excesses[k] = excesses.rows.items[k];
            step->excesses[k].blame = tp_blame_copy(names, step->excesses[k].blame);
        }
        tp_charges_release(&excesses);
    }
}

void tp_book_release(struct tp_book *book)
{
    free(book->accounts.items);
    free(book->touched.items);
    for (size_t i = 0; i < TP_KEPT_SLOW_STEPS; i++)
        free(book->slowest[i].postings.items);
}
