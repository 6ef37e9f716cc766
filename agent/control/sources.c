#include "agent/control/sources.h"

#include "agent/core/channel/queue.h"
#include "agent/core/mailbox.h"

static const struct tp_source *const sources[] = {&tp_lines_source, &tp_cupti_source, &tp_host_source,
                                                  &tp_stall_source, &tp_nccl_source,  &tp_nvml_source};

static void stop_first(size_t count)
{
    while (count-- > 0)
        if (sources[count]->stop)
            sources[count]->stop();
}

bool tp_sources_start(void)
{
    size_t started = 0;
    while (started < TP_COUNT(sources) && sources[started]->start())
        started++;
    if (started < TP_COUNT(sources))
        stop_first(started);
    return started == TP_COUNT(sources);
}

bool tp_sources_prepare(bool is_urgent)
{
    bool is_ready = true;
    for (size_t i = 0; i < TP_COUNT(sources); i++)
        is_ready &= !sources[i]->prepare || sources[i]->prepare(is_urgent);
    return is_ready;
}

bool tp_sources_set_level(Tpagent__State state)
{
    bool works = true;
    for (size_t i = 0; i < TP_COUNT(sources); i++)
        works &= sources[i]->set_level(state);
    return works;
}

uint64_t tp_sources_settle(uint64_t now_ns)
{
    uint64_t wake_ns = UINT64_MAX;
    for (size_t i = 0; i < TP_COUNT(sources); i++)
        if (sources[i]->settle)
            wake_ns = tp_min(wake_ns, sources[i]->settle(now_ns));
    return wake_ns;
}

void tp_sources_flush(bool is_due)
{
    uint64_t deadline_ns = atomic_exchange(&tp_mailbox.drain_deadline_ns, 0);
    bool flushes =
        (atomic_exchange(&tp_mailbox.flush_wanted, false) || is_due) && !atomic_load(&tp_mailbox.exiting);
    for (size_t i = 0; i < TP_COUNT(sources); i++) {
        if (deadline_ns && sources[i]->drain)
            sources[i]->drain(deadline_ns);
        if (flushes && sources[i]->flush)
            sources[i]->flush();
    }
    if (flushes)
        tp_worker_wake(&tp_writer_worker);
}

void tp_sources_stop(void)
{
    stop_first(TP_COUNT(sources));
}
