#include "agent/driver/launches.h"

#include "agent/context/steps/marks.h"
#include "agent/context/torch/replays.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/progress.h"
#include "agent/core/recurrence.h"
#include "agent/core/settings.h"
#include "agent/driver/call.h"
#include "agent/driver/faults.h"
#include "agent/driver/graphs.h"
#include "agent/driver/habits.h"
#include "agent/driver/inputs/inputs.h"
#include "proto/tables.h"

TP_THREAD_PART(last_correlation, uint32_t, NULL)

TP_THREAD_PART(last_launch_ns, uint64_t, NULL)

uint64_t tp_take_last_launch(struct tp_thread *thread)
{
    uint64_t time_ns = *last_launch_ns(thread);
    *last_launch_ns(thread) = 0;
    return time_ns;
}

TP_THREAD_PART(launch_count, uint64_t, NULL)

uint64_t tp_launches_seen(struct tp_thread *thread)
{
    return *launch_count(thread);
}

static atomic_bool has_recorded_replay;

bool tp_take_recorded_replays(void)
{
    return atomic_exchange(&has_recorded_replay, false);
}

static void read_attributes(struct tp_launch_draft *draft, const struct tp_launch_call *launch)
{
    for (unsigned i = 0; launch->attributes && i < launch->attribute_count; i++) {
        const CUlaunchAttribute *attribute = &launch->attributes[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(draft->record.site.cluster, &attribute->value.clusterDim,
                   sizeof draft->record.site.cluster);
        else if (attribute->id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
            draft->device_updatable = attribute->value.deviceUpdatableKernelNode.deviceUpdatable;
    }
}

static void publish(struct tp_thread *thread, const struct tp_launch_record *record)
{
    // A run must never be joined to another launch than its own.
    bool is_repeated = record->correlation == *last_correlation(thread);
    *last_correlation(thread) = record->correlation;
    if (is_repeated)
        tp_warn_once(
            "CUPTI gives several launches one id: they lose their stacks and arguments, and are counted");
    else if (tp_chunks_append(&thread->cursor, &record->record))
        return;
    else
        tp_warn_once(
            "the writer cannot keep up: some launches lose their stacks and arguments, and are counted");
    tp_add_relaxed(&tp_lost.contexts, 1);
    if (record->outcome == TP_OUTCOME_LAUNCHED)
        tp_add_relaxed(&tp_lost.runs_without_launch, record->runs);
}

static void skip(struct tp_thread *thread, struct tp_launch_record *record, enum tp_mode mode,
                 bool may_have_runs)
{
    if (mode == TP_MODE_COUNT || !tp_records_in_windows())
        tp_add_relaxed(&tp_lost.skipped_runs, record->runs);
    record->outcome = TP_OUTCOME_UNWANTED;
    if (may_have_runs)
        publish(thread, record);
}

static void note_habits(struct tp_thread *thread, const struct tp_launch_call *launch, bool is_captured,
                        enum tp_mode mode)
{
    bool replays = launch->site.api == TPAGENT__API__API_GRAPH_LAUNCH && !is_captured;
    tp_note_launcher(thread, replays);
    // The capture began before CUPTI was attached.
    if (is_captured && !tp_has_open_capture())
        tp_note_capture(true);
    if (replays && !tp_torch_is_replaying())
        tp_note_habit(TP_HABIT_MUTABLE_GRAPHS);
    if (replays && mode != TP_MODE_RECORD && mode != TP_MODE_EDGE)
        tp_note_habit(TP_HABIT_UNRECORDED_REPLAYS);
}

static uint32_t ticks_between(uint64_t start_ns, uint64_t end_ns)
{
    return (uint32_t)tp_min((end_ns - start_ns + TP_TICK_NS / 2) / TP_TICK_NS, UINT32_MAX);
}

static void finish_launch(struct tp_thread *thread, const struct tp_launch_call *launch)
{
    const struct tp_driver_call *call = tp_driver_call(thread);
    // A launch belongs to the period in which it began.
    enum tp_mode mode = tp_mode_of(call->mode);
    bool may_have_runs = mode == TP_MODE_RECORD || mode == TP_MODE_EDGE || tp_mode_word() != call->mode;
    *last_launch_ns(thread) = 0;
    ++*launch_count(thread);
    bool failed = launch->result != CUDA_SUCCESS;
    if (failed)
        tp_note_device_fault(launch->result);
    uint64_t node = call->created;
    if (!node && !failed &&
        tp_graph_is_recapturing((CUstream)launch->site.stream, launch->site.per_thread_stream))
        node = TP_UNNAMED_NODE;
    if (launch->site.api == TPAGENT__API__API_GRAPH_LAUNCH && tp_settings.budget > 0 && !tp_detaches() &&
        !failed && !node)
        tp_mark_step(thread, (struct tp_step_record){.kind = TP_MARK_KIND(REPLAY),
                                                     .key = launch->site.function,
                                                     .start_ns = call->time_ns,
                                                     .end_ns = call->time_ns});
    if (tp_detaches() && !failed)
        note_habits(thread, launch, node, mode);
    bool is_wanted = node || mode == TP_MODE_RECORD;
    if (mode == TP_MODE_IGNORE)
        tp_note_unrecorded_launch(call->time_ns);
    if (!is_wanted && (failed || (mode == TP_MODE_IGNORE && !may_have_runs)))
        return;

    uint64_t returned_ns = tp_now();
    struct tp_launch_draft draft;
    struct tp_launch_record *record = &draft.record;
    tp_draft_start(&draft, &launch->site, launch->parameters);
    record->outcome = failed ? TP_OUTCOME_FAILED : node ? TP_OUTCOME_CAPTURED : TP_OUTCOME_LAUNCHED;
    CUfunction function =
        launch->site.api == TPAGENT__API__API_GRAPH_LAUNCH ? NULL : (CUfunction)launch->site.function;
    if (failed) {
        // The driver may have refused the launch for a bad handle, or without reading its attributes.
        draft.kernel = tp_kernel_if_known(thread, function);
    } else if (function) {
        read_attributes(&draft, launch);
        draft.kernel = tp_kernel_of(thread, function, launch->name);
        record->runs = record->runs_known = 1;
    } else {
        record->runs_known = tp_graph_runs(record->site.function, &record->runs);
        record->bodies = tp_graph_bodies();
    }
    if (tp_settings.every_ns && mode == TP_MODE_RECORD)
        tp_recurrence_note_launch(launch->site.function, call->time_ns);
    if (draft.kernel && !draft.kernel->kept) {
        tp_note_unrecorded_launch(call->time_ns);
        return;
    }
    record->correlation = launch->correlation;
    record->time_ns = call->time_ns;
    if (!is_wanted) {
        skip(thread, record, mode, may_have_runs);
        return;
    }

    *last_launch_ns(thread) = failed ? 0 : record->time_ns;
    record->window = tp_window_now();
    if (!function && !tp_load_relaxed(&has_recorded_replay))
        tp_store_relaxed(&has_recorded_replay, true);
    tp_draft_add_context(thread, &draft);
    if (record->outcome == TP_OUTCOME_CAPTURED && function)
        tp_graph_bind_node(node, &draft);
    record->call_ticks = (uint32_t)tp_max(ticks_between(call->time_ns, returned_ns), 1);
    record->own_ticks = ticks_between(returned_ns, tp_now());
    publish(thread, record);
}

void tp_launch_begin(struct tp_thread *thread, uint32_t correlation)
{
    // This store precedes the load of the mode, and tp_kernel_records_stop does the reverse. So either the
    // control thread sees the launch, or the launch sees that recording has ended.
    atomic_store(&thread->unpublished_launch, correlation);
    tp_driver_call_begin(thread, TP_IN_LAUNCH);
}

void tp_launch_end(struct tp_thread *thread, const struct tp_launch_call *launch)
{
    if (tp_driver_call(thread)->kind == TP_IN_LAUNCH)
        finish_launch(thread, launch);
    else
        tp_add_relaxed(&tp_lost.contexts, 1);
    if (tp_collects(TP_COLLECT_TENSORS))
        tp_inputs_send(thread, launch->result == CUDA_SUCCESS ? tp_driver_call(thread)->time_ns : 0);
    tp_driver_call_end(thread);
    // Pairs with the writer and the control thread: once they see no launch under way, its record is there.
    tp_store_release(&thread->unpublished_launch, 0);
    if (thread->after_next_launch) {
        thread->after_next_launch();
        thread->after_next_launch = NULL;
    }
}
