#include "agent/context/ranges.h"

#include "agent/context/nvtx/autograd.h"
#include "agent/context/nvtx/started.h"
#include "agent/context/steps/marks.h"
#include "agent/core/channel/queue.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"

#include <sched.h>

enum {
    MAX_OPEN_RANGES = 128,
    // A process that uses NVTX but never CUDA has no writer to drain them.
    MAX_SPANS_BEFORE_START = 4096,
    // The caller of a backward pass also runs its CPU nodes, and is not seen waiting meanwhile.
    MAX_SEARCHES_PER_PASS = 16,
};

struct nesting {
    struct tp_range_list own;
    uint32_t over_limit;
    // Held by the thread while it changes own, and by an autograd thread while it copies own.
    atomic_bool is_locked;
    atomic_bool has_own;

    // Copies of the ranges that launches are in besides.
    struct tp_range_list started;
    uint64_t started_version;
    struct tp_range_list borrowed;
    // The backward pass that borrowed belongs to, plus 1.
    unsigned pass;
    unsigned searches_left;
    // Of the three lists together, or 0 after one has changed.
    uint64_t merged_key;
};

// Its acquire pairs with the release in unlock.
static bool try_lock(struct nesting *nesting)
{
    return !atomic_exchange_explicit(&nesting->is_locked, true, memory_order_acquire);
}

static void unlock(struct nesting *nesting)
{
    tp_store_release(&nesting->is_locked, false);
}

static void begin_change(struct nesting *nesting)
{
    // In a forked child, the thread that held the lock is gone, and nothing borrows any more.
    while (!try_lock(nesting) && tp_mode_of(tp_mode_word()) != TP_MODE_OFF)
        sched_yield();
}

static void end_change(struct nesting *nesting)
{
    nesting->merged_key = 0;
    tp_store_relaxed(&nesting->has_own, tp_range_count(&nesting->own) > 0);
    unlock(nesting);
}

static void release_nesting(void *part)
{
    struct nesting *nesting = part;
    begin_change(nesting);
    tp_range_list_free(&nesting->own);
    tp_range_list_free(&nesting->started);
    tp_range_list_free(&nesting->borrowed);
    nesting->over_limit = nesting->pass = nesting->searches_left = 0;
    nesting->started_version = 0;
    end_change(nesting);
}

TP_THREAD_PART(nesting_of, struct nesting, release_nesting)

static bool others_have_ranges(struct tp_thread *self)
{
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next)
        if (thread != self && tp_load_relaxed(&nesting_of(thread)->has_own))
            return true;
    return false;
}

__attribute__((noinline)) static void borrow_from_caller(struct tp_thread *thread)
{
    struct nesting *nesting = nesting_of(thread);
    // The caller's ranges were open before the pass began.
    nesting->searches_left = others_have_ranges(thread) ? nesting->searches_left - 1 : 0;
    struct tp_thread *caller = nesting->searches_left ? tp_backward_caller(thread) : NULL;
    if (!caller || !try_lock(nesting_of(caller)))
        return;
    const struct tp_range_list *ranges = &nesting_of(caller)->own;
    for (size_t i = 0; i < tp_range_count(ranges); i++)
        tp_range_list_add(&nesting->borrowed, tp_range_name_at(ranges, i), tp_range_at(ranges, i)->start);
    unlock(nesting_of(caller));
    nesting->searches_left = 0;
    nesting->merged_key = 0;
}

uint64_t tp_current_range(struct tp_thread *thread)
{
    struct nesting *nesting = nesting_of(thread);
    unsigned pass = (unsigned)tp_backward_pass(thread) + 1;
    if (pass != nesting->pass) {
        nesting->pass = pass;
        nesting->searches_left = pass ? MAX_SEARCHES_PER_PASS : 0;
        nesting->merged_key = 0;
        tp_range_list_clear(&nesting->borrowed);
    }
    if (nesting->searches_left)
        borrow_from_caller(thread);
    if (tp_started_refresh(&nesting->started, &nesting->started_version))
        nesting->merged_key = 0;
    if (!tp_range_count(&nesting->started) && !tp_range_count(&nesting->borrowed))
        return tp_range_count(&nesting->own)
                   ? tp_range_list_define(&nesting->own, tp_range_count(&nesting->own))
                   : 0;
    if (!nesting->merged_key || !tp_is_defined(nesting->merged_key))
        nesting->merged_key = tp_range_lists_define(
            (const struct tp_range_list *[]){&nesting->borrowed, &nesting->own, &nesting->started});
    return nesting->merged_key;
}

static struct tp_range_start start_now(void)
{
    return (struct tp_range_start){tp_now(), tp_recording_edges()};
}

// A span is written, whole, if any part of it was recorded: launches in that part refer to it.
static bool span_is_wanted(uint32_t edges_at_start)
{
    static _Atomic uint64_t spans_before_start;
    if (tp_mode_of(tp_mode_word()) != TP_MODE_NOT_STARTED)
        return edges_at_start % 2 || edges_at_start != tp_recording_edges();
    if (atomic_fetch_add(&spans_before_start, 1) < MAX_SPANS_BEFORE_START)
        return true;
    tp_add_relaxed(&tp_lost.spans, 1);
    return false;
}

static void record_span(struct tp_thread *thread, struct tp_span_record span)
{
    span.record = (struct tp_record){sizeof span, TP_RECORD_SPAN};
    span.end_ns = tp_now();
    span.start_ns = span.start_ns ? span.start_ns : span.end_ns;
    span.thread = span.thread ? span.thread : thread->id;
    if (!span.range || !tp_chunks_append(&thread->cursor, &span.record))
        tp_add_relaxed(&tp_lost.spans, 1);
}

void tp_range_push(struct tp_thread *thread, struct tp_range_name name)
{
    struct nesting *nesting = nesting_of(thread);
    begin_change(nesting);
    if (nesting->over_limit || tp_range_count(&nesting->own) == MAX_OPEN_RANGES ||
        !tp_range_list_add(&nesting->own, name, start_now())) {
        nesting->over_limit++;
        tp_add_relaxed(&tp_lost.spans, 1);
    }
    end_change(nesting);
}

void tp_range_pop(struct tp_thread *thread, const char *domain)
{
    struct nesting *nesting = nesting_of(thread);
    if (nesting->over_limit) {
        nesting->over_limit--;
        return;
    }
    // Domains nest independently, so the range that ends need not be the innermost.
    size_t depth = tp_range_count(&nesting->own);
    while (depth > 0 && tp_range_at(&nesting->own, depth - 1)->domain != domain)
        depth--;
    if (depth == 0)
        return;
    struct tp_range_start start = tp_range_at(&nesting->own, depth - 1)->start;
    if (span_is_wanted(start.edges))
        record_span(thread, (struct tp_span_record){.range = tp_range_list_define(&nesting->own, depth),
                                                    .start_ns = start.time_ns,
                                                    .kind = TPAGENT__SPAN_KIND__SPAN_KIND_PUSH_POP});
    tp_mark_range_if_step(thread, tp_range_name_at(&nesting->own, depth - 1).text, start.time_ns);
    begin_change(nesting);
    tp_range_list_remove(&nesting->own, depth - 1);
    end_change(nesting);
}

void tp_range_mark(struct tp_thread *thread, struct tp_range_name name)
{
    const struct tp_range_list *own = &nesting_of(thread)->own;
    if (span_is_wanted(tp_recording_edges()))
        record_span(thread, (struct tp_span_record){.range = tp_range_define(
                                                        tp_range_list_define(own, tp_range_count(own)), name),
                                                    .kind = TPAGENT__SPAN_KIND__SPAN_KIND_MARK});
}

uint64_t tp_range_start(struct tp_thread *thread, struct tp_range_name name)
{
    return tp_started_add((struct tp_started_range){name, start_now(), thread->id});
}

void tp_range_end(struct tp_thread *thread, uint64_t id)
{
    struct tp_started_range range;
    char text[TP_MAX_RANGE_TEXT_BYTES];
    if (!tp_started_remove(id, &range, text))
        return;
    if (span_is_wanted(range.start.edges))
        record_span(thread, (struct tp_span_record){.range = tp_range_define(0, range.name),
                                                    .thread = range.thread,
                                                    .start_ns = range.start.time_ns,
                                                    .kind = TPAGENT__SPAN_KIND__SPAN_KIND_START_END});
    tp_mark_range_if_step(thread, text, range.start.time_ns);
}
