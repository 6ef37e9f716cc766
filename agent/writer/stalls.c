#include "agent/writer/events.h"

#include "agent/writer/batch.h"
#include "agent/writer/collectives.h"
#include "agent/writer/communicators.h"
#include "agent/writer/dictionary.h"

enum {
    NAMED_LAUNCHES = 16,
};

struct open_launches {
    uint32_t count;
    // The latest, oldest first. The first may be NULL.
    const struct tp_awaited_launch *latest[NAMED_LAUNCHES];
};

static bool note_launch(struct tp_awaited_launch *launch, void *argument)
{
    struct open_launches *open = argument;
    if (launch->unwanted)
        return true;
    open->count++;
    for (size_t at = 0;
         at < NAMED_LAUNCHES && (!open->latest[at] || open->latest[at]->time_ns < launch->time_ns); at++) {
        if (at)
            open->latest[at - 1] = open->latest[at];
        open->latest[at] = launch;
    }
    return true;
}

void tp_write_stall(const struct tp_stall_message *message)
{
    Tpagent__Stall stall = TPAGENT__STALL__INIT;
    stall.time_ns = message->time_ns;
    stall.since_ns = message->since_ns;
    stall.last_step_ns = message->last_step_ns;
    stall.last_collective_ns = message->last_collective_ns;
    stall.last_launch_ns = message->last_launch_ns;

    Tpagent__StalledThread threads[TP_COUNT(message->threads)];
    Tpagent__StalledThread *pointers[TP_COUNT(message->threads)];
    stall.threads = pointers;
    for (size_t i = 0; i < message->thread_count; i++) {
        tpagent__stalled_thread__init(pointers[stall.n_threads++] = &threads[i]);
        threads[i].thread = message->threads[i].id;
        threads[i].stack = tp_dictionary_id(tp_definition(message->threads[i].stack));
    }

    struct open_launches open = {0};
    uint32_t sites[NAMED_LAUNCHES];
    if (message->since_ns) {
        tp_awaited_launches_filter(note_launch, &open);
        tp_communicators_write_in_full(tp_collectives_list_replayed);
    }
    stall.open_launches = open.count;
    stall.open_sites = sites;
    for (size_t i = 0; i < NAMED_LAUNCHES; i++)
        if (open.latest[i])
            sites[stall.n_open_sites++] = tp_dictionary_id(open.latest[i]->context.site);
    TP_BATCH_ADD(stalls, &stall);
}
