#include "agent/writer/writer.h"

#include "agent/control/control.h"
#include "agent/core/channel/chunks.h"
#include "agent/core/channel/queue.h"
#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/thread.h"
#include "agent/writer/batch.h"
#include "agent/writer/definitions.h"
#include "agent/writer/dictionary.h"
#include "agent/writer/header.h"
#include "agent/writer/locations.h"
#include "agent/writer/modules.h"
#include "agent/writer/nodes.h"
#include "agent/writer/remote.h"
#include "agent/writer/runs.h"
#include "agent/writer/segment.h"
#include "agent/writer/states.h"

#include <stdlib.h>

#define ROUND_PERIOD (100 * TP_MILLISECOND)
// With CUPTI's flush period, this keeps what a killed process loses under a second.
#define FRAME_PERIOD (300 * TP_MILLISECOND)
#define IDLE_FRAME_PERIOD (10 * TP_SECOND)
// How long a run waits for a launch call that has not returned yet.
#define LAUNCH_PATIENCE (500 * TP_MILLISECOND)

static atomic_bool finish_wanted;
static _Atomic int exit_status;

// A process that never loads a kernel leaves no file.
static bool has_kernels;
static bool is_ending;
static bool has_ended;
static uint64_t last_frame_ns;
static uint64_t last_skipped_runs;
static unsigned warnings_written;

static struct tp_message *waiting_activities;
static size_t next_activity;
static uint64_t waiting_since_ns;
static struct tp_bytes unpublished_launches;

static void start_segment(void)
{
    tp_segment_close();
    tp_dictionary_restart();
    tp_states_add_current();
    tp_runs_carry_open_launches();
    tp_batch.has_news = false;
}

static void update_totals(void)
{
    Tpagent__Totals *totals = &tp_batch.totals;
    struct tp_control_status status = tp_control_status();
    const char *fault = tp_load_acquire(&tp_lost.device_fault);
    totals->cupti_dropped = tp_load_relaxed(&tp_lost.cupti_dropped);
    totals->overflow_runs = tp_load_relaxed(&tp_lost.overflow_runs);
    totals->unreported_runs = tp_runs_unreported(has_ended);
    totals->skipped_runs = last_skipped_runs = tp_load_relaxed(&tp_lost.skipped_runs);
    totals->lost_contexts = tp_load_relaxed(&tp_lost.contexts) + tp_load_relaxed(&tp_lost.node_changes);
    totals->lost_transfers = tp_load_relaxed(&tp_lost.transfers);
    totals->lost_spans = tp_load_relaxed(&tp_lost.spans);
    totals->lost_blobs = tp_load_relaxed(&tp_lost.blobs);
    totals->lazy_loads_end_ns = tp_load_relaxed(&tp_lost.lazy_loads_end_ns);
    totals->recording_ns = status.recording_ns;
    totals->elapsed_ns = status.elapsed_ns;
    totals->windows = status.windows;
    totals->device_fault = (char *)(fault ? fault : "");
}

static bool encode_and_append(void)
{
    tp_locations_write_pending();
    unsigned warnings = warnings_written;
    for (const char *text; (text = tp_log_kept(warnings)); warnings++)
        TP_BATCH_ADD(warnings, (char *)text);
    if (tp_segment_is_empty())
        tp_header_add(tp_segment_sequence());
    update_totals();
    Tpagent__End end = TPAGENT__END__INIT;
    end.exit_status = tp_load_relaxed(&exit_status);
    size_t size;
    uint8_t *frame = tp_batch_encode(has_ended ? &end : NULL, &size);
    if (!frame)
        tp_warn_once("cannot encode a part of the trace (%m); what is lost is counted");
    bool written = frame && tp_segment_append(frame, size, tp_batch_runs());
    free(frame);
    if (written)
        warnings_written = warnings;
    return written;
}

static bool write_frame(void)
{
    last_frame_ns = tp_now();
    tp_runs_finish_frame(has_ended);
    bool written = has_kernels && encode_and_append();
    if (!written)
        tp_batch_count_as_lost();
    tp_batch_clear();
    // Later frames would refer to the dictionary entries of a lost one.
    if (!written || tp_segment_is_full() || tp_dictionary_is_full())
        start_segment();
    return written;
}

static void write_frame_if_full(void)
{
    if (tp_batch_is_full())
        write_frame();
}

static void note_first_kernel(void)
{
    if (!has_kernels)
        tp_log(TP_LOG_INFO, "recording to %s", tp_identity.folder);
    has_kernels = true;
}

static void read_message(struct tp_message *message)
{
    switch (message->kind) {
    case TP_MESSAGE_MODULE:
        if (!((const struct tp_module_message *)message->data)->library)
            note_first_kernel();
        tp_modules_load(message);
        break;
    case TP_MESSAGE_MODULE_UNLOAD:
        tp_modules_unload(message);
        break;
    case TP_MESSAGE_NODE_BIND:
    case TP_MESSAGE_NODE_CLONE:
    case TP_MESSAGE_NODE_FORGET:
    case TP_MESSAGE_NODE_DESTROY:
        tp_nodes_read(message);
        break;
    case TP_MESSAGE_STATE:
        tp_states_read(message);
        break;
    default:
        tp_definitions_read(message);
        break;
    }
}

static void read_record(const struct tp_record *record)
{
    if (record->type == TP_RECORD_LAUNCH) {
        note_first_kernel();
        tp_runs_add_launch((const struct tp_launch_record *)record);
    } else {
        const struct tp_span_record *span = (const struct tp_span_record *)record;
        uint32_t range = tp_dictionary_id(tp_definition(span->range));
        if (range)
            tp_batch_add_span(span, range);
        else
            tp_add_relaxed(&tp_lost.spans, 1);
    }
    write_frame_if_full();
}

static void list_unpublished_launches(void)
{
    tp_bytes_clear(&unpublished_launches);
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next) {
        uint32_t correlation = tp_load_acquire(&thread->unpublished_launch);
        if (correlation)
            tp_bytes_append(&unpublished_launches, &correlation, sizeof correlation);
    }
}

// A kernel can finish, and be flushed, before its launch call has returned.
static bool must_wait_for_launch(const struct tp_gpu_event *run)
{
    bool is_unpublished = false;
    for (size_t i = 0; i < unpublished_launches.size / sizeof(uint32_t); i++)
        is_unpublished |= ((const uint32_t *)unpublished_launches.data)[i] == run->correlation;
    if (!is_unpublished || is_ending || tp_runs_has_launch(run->correlation)) {
        waiting_since_ns = 0;
        return false;
    }
    waiting_since_ns = waiting_since_ns ? waiting_since_ns : tp_now();
    return tp_now() - waiting_since_ns < LAUNCH_PATIENCE;
}

static void read_activities(void)
{
    for (; waiting_activities; waiting_activities = tp_message_free(waiting_activities), next_activity = 0) {
        const struct tp_gpu_event *activities = (const struct tp_gpu_event *)waiting_activities->data;
        for (; next_activity < waiting_activities->size / sizeof *activities; next_activity++) {
            const struct tp_gpu_event *activity = &activities[next_activity];
            if (!activity->geometry) {
                if (tp_was_recording_at(activity->start_ns ? activity->start_ns : tp_now()))
                    tp_batch_add_transfer(activity);
            } else if (must_wait_for_launch(activity)) {
                return;
            } else {
                note_first_kernel();
                tp_runs_add_run(activity);
            }
            write_frame_if_full();
        }
    }
}

static void mark_roots(void)
{
    tp_runs_mark();
    tp_nodes_mark();
}

// Each thing is taken before what it depends on, and read after it: runs, launches, then definitions.
static void drain(void)
{
    struct tp_message **last = &waiting_activities;
    while (*last)
        last = &(*last)->next;
    *last = tp_queue_take(TP_QUEUE_ACTIVITY);
    list_unpublished_launches();
    tp_chunks_snapshot();
    for (struct tp_message *message = tp_queue_take(TP_QUEUE_CONTEXT); message;) {
        read_message(message);
        message = tp_message_free(message);
        write_frame_if_full();
    }
    tp_nodes_drop_if_unreliable();
    tp_chunks_read_snapshot(read_record);
    read_activities();
}

static bool frame_is_due(void)
{
    bool has_news = tp_batch.has_news || tp_load_relaxed(&tp_lost.skipped_runs) != last_skipped_runs ||
                    tp_log_kept(warnings_written);
    return has_kernels && tp_now() - last_frame_ns >= (has_news ? FRAME_PERIOD : IDLE_FRAME_PERIOD);
}

static void run_round(void)
{
    bool is_asked = has_kernels && tp_remote_obey();
    drain();
    bool sweeps = !waiting_activities && tp_definitions_want_sweep();
    if (is_asked || frame_is_due() || (sweeps && has_kernels))
        write_frame();
    if (is_asked)
        tp_remote_answer(tp_batch.totals.runs);
    if (sweeps)
        tp_definitions_sweep(mark_roots);
}

static void write_end(void)
{
    // Launches must stay open while frames fill up on the way.
    has_ended = false;
    is_ending = true;
    drain();
    has_ended = true;
    // A second try, in a new segment, can at least record what the first one lost.
    if (has_kernels && !write_frame())
        write_frame();
}

static void *run(void *unused)
{
    (void)unused;
    tp_remote_start();
    for (;;) {
        uint64_t period = waiting_activities ? TP_MILLISECOND : ROUND_PERIOD;
        uint64_t ticket = tp_worker_sleep(&tp_writer_worker, tp_now() + period);
        if (atomic_exchange(&finish_wanted, false))
            write_end();
        // After the end, the process may vanish at any moment, and would leave a torn frame.
        else if (!has_ended)
            run_round();
        tp_worker_serve(&tp_writer_worker, ticket);
    }
    return NULL;
}

bool tp_writer_start(void)
{
    if (tp_worker_start(&tp_writer_worker, "tpagent-writer", run))
        return true;
    tp_error_once("not recording: cannot start a thread");
    return false;
}

bool tp_writer_finish(int status, uint64_t deadline_ns)
{
    tp_store_relaxed(&exit_status, status);
    atomic_store(&finish_wanted, true);
    return tp_worker_ask_and_wait(&tp_writer_worker, deadline_ns);
}
