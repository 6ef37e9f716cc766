#include "agent/driver/call.h"

#include "agent/core/mode.h"

static void reset(void *part)
{
    struct tp_driver_call *call = part;
    if (call->collected.data || call->collected.failed)
        tp_bytes_free(&call->collected);
    call->kind = TP_IN_NO_CALL;
    call->created = 0;
}

TP_THREAD_PART(call_of, struct tp_driver_call, reset)

struct tp_driver_call *tp_driver_call(struct tp_thread *thread)
{
    return call_of(thread);
}

void tp_driver_call_begin(struct tp_thread *thread, enum tp_driver_call_kind kind)
{
    struct tp_driver_call *call = call_of(thread);
    reset(call);
    call->kind = kind;
    call->mode = atomic_load(&tp_current_mode);
    call->time_ns = tp_now();
}

void tp_driver_call_end(struct tp_thread *thread)
{
    reset(call_of(thread));
}
