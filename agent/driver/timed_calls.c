#include "agent/driver/timed_calls.h"

#include "agent/context/native_stack.h"
#include "agent/context/python/stack.h"
#include "agent/context/ranges.h"
#include "agent/context/torch/generated.h"
#include "agent/context/torch/operators.h"
#include "agent/core/channel/queue.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/core/timed_functions.h"

enum {
    // Ten times what an asynchronous call takes when it does not block.
    LEAST_WAIT_NS = 50000,
};

// Apart from tp_driver_call, since the driver may load a module within one of these calls.
struct open_call {
    // site.call is 0 outside a call that is being recorded.
    struct tp_call_record record;
    uint32_t definition_generation;
    // Across a detach, the end that comes next may be another call's.
    uint32_t detaches;
};

static void forget_call(void *call)
{
    ((struct open_call *)call)->record.site.call = 0;
}

TP_THREAD_PART(open_call, struct open_call, forget_call)

static void add_context(struct tp_thread *thread, struct open_call *call)
{
    struct tp_site_fields *site = &call->record.site;
    call->definition_generation = tp_definition_generation();
    if (tp_collects(TP_COLLECT_PYTHON)) {
        site->python_stack = tp_python_stack(tp_python_frames_begin(thread), &tp_generated_origins);
        tp_python_frames_end(thread);
    }
    if (tp_collects(TP_COLLECT_NATIVE))
        site->native_stack = tp_native_stack(thread, site->call);
    call->record.range = tp_current_range(thread);
}

static bool starts_transfer(Tpagent__Api api)
{
    return api == TPAGENT__API__API_COPY || api == TPAGENT__API__API_COPY_ASYNC ||
           api == TPAGENT__API__API_MEMSET;
}

// The context is taken here and not at the end, where the GPU has run dry and would wait for it. It also
// reaches the writer before any record of the copy can.
void tp_timed_call_begin(struct tp_thread *thread, uint8_t function, uint32_t correlation)
{
    struct open_call *call = open_call(thread);
    forget_call(call);
    if (tp_mode_of(tp_mode_word()) != TP_MODE_RECORD)
        return;
    Tpagent__Api api = tp_timed_function(function)->api;
    call->record = (struct tp_call_record){
        .record = {sizeof call->record, TP_RECORD_TRANSFER_CALL},
        .correlation = correlation,
        .site = {.thread = thread->id, .api = (uint16_t)api, .call = function},
    };
    add_context(thread, call);
    call->detaches = tp_load_relaxed(&tp_lost.detaches);
    call->record.scope = starts_transfer(api) ? tp_current_scope(thread) : 0;
    call->record.start_ns = tp_now();
    if (starts_transfer(api) && !tp_chunks_append(&thread->cursor, &call->record.record))
        tp_add_relaxed(&tp_lost.contexts, 1);
}

void tp_timed_call_end(struct tp_thread *thread, uint8_t function)
{
    struct open_call *call = open_call(thread);
    if (call->record.site.call != function || call->detaches != tp_load_relaxed(&tp_lost.detaches))
        return;
    call->record.end_ns = tp_now();
    if (!tp_timed_function(function)->is_asynchronous ||
        call->record.end_ns - call->record.start_ns >= LEAST_WAIT_NS) {
        // During a long wait, the writer may have forgotten the stacks.
        if (call->definition_generation != tp_definition_generation())
            add_context(thread, call);
        call->record.record.kind = TP_RECORD_WAIT;
        if (!tp_chunks_append(&thread->cursor, &call->record.record))
            tp_add_relaxed(&tp_lost.calls, 1);
    }
    forget_call(call);
}
