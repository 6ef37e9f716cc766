#include "agent/writer/writer.h"

#include "agent/core/libcuda.h"
#include "agent/core/losses.h"
#include "agent/core/progress.h"
#include "agent/core/settings.h"
#include "agent/core/thread.h"
#include "agent/writer/batch.h"
#include "agent/writer/blobs.h"
#include "agent/writer/body_runs.h"
#include "agent/writer/collectives.h"
#include "agent/writer/communicators.h"
#include "agent/writer/events.h"
#include "agent/writer/flight/recorder.h"
#include "agent/writer/frames.h"
#include "agent/writer/locations.h"
#include "agent/writer/modules.h"
#include "agent/writer/nodes.h"
#include "agent/writer/program_settings.h"
#include "agent/writer/remote.h"
#include "agent/writer/runs.h"
#include "agent/writer/scopes.h"
#include "agent/writer/states.h"

#define ROUND_PERIOD (100 * TP_MILLISECOND)
// How long a run waits for a launch call that has not returned yet.
#define LAUNCH_PATIENCE (500 * TP_MILLISECOND)

static struct {
    bool is_ending;
    // Messages of GPU events that wait for a launch call, and the next event in the first one.
    struct tp_message *waiting;
    size_t next_event;
    uint64_t waiting_since_ns;
    uint64_t detached_ns;
    struct tp_bytes unpublished_launches;
} writer;

static void write_frame_if_full(void)
{
    if (tp_batch_is_full())
        tp_frame_write(NULL);
}

static void read_message(struct tp_message *message)
{
    const uint64_t *number = (const uint64_t *)message->data;
    if (message->kind == TP_MESSAGE_KERNEL || message->kind == TP_MESSAGE_MODULE ||
        message->kind == TP_MESSAGE_NODE_BIND)
        tp_note_progress(&tp_program_progress.new_code_ns, tp_now());
    switch (message->kind) {
    case TP_MESSAGE_PYTHON_STACK:
    case TP_MESSAGE_NATIVE_STACK:
        tp_definitions_read(TP_DEFINITION_STACK, message);
        break;
    case TP_MESSAGE_RANGE:
        tp_definitions_read(TP_DEFINITION_RANGE, message);
        break;
    case TP_MESSAGE_SCOPE:
        tp_scopes_read(message);
        break;
    case TP_MESSAGE_KERNEL:
        tp_definitions_read(TP_DEFINITION_KERNEL, message);
        break;
    case TP_MESSAGE_GEOMETRY:
        tp_definitions_read(TP_DEFINITION_GEOMETRY, message);
        break;
    case TP_MESSAGE_MODULE:
        if (!((const struct tp_module_message *)message->data)->library)
            tp_frames_begin();
        tp_modules_load(message);
        break;
    case TP_MESSAGE_MODULE_UNLOAD:
        tp_modules_unload(message);
        break;
    case TP_MESSAGE_NODE_BIND:
        tp_nodes_bind(message->key, (const struct tp_launch_record *)message->data);
        break;
    case TP_MESSAGE_NODE_CLONE:
        tp_nodes_clone(message->key, *number);
        break;
    case TP_MESSAGE_NODE_FORGET:
        tp_nodes_forget(message->key, *number);
        break;
    case TP_MESSAGE_NODE_DESTROY:
        tp_nodes_destroy(message->key, *number);
        break;
    case TP_MESSAGE_STATE:
        tp_states_read(message);
        break;
    case TP_MESSAGE_OPERATOR_CHANGE:
        tp_operator_changes_read(message);
        break;
    case TP_MESSAGE_COMMUNICATOR:
        tp_communicators_open(message);
        break;
    case TP_MESSAGE_COMMUNICATOR_END:
        tp_communicators_close(message->key);
        break;
    case TP_MESSAGE_NCCL_CALL:
        tp_collectives_read_call(message);
        break;
    case TP_MESSAGE_NCCL_LAUNCH:
        tp_collectives_read_launch(message);
        break;
    case TP_MESSAGE_NCCL_PLANNED:
        tp_collectives_read_planned(message);
        break;
    case TP_MESSAGE_NCCL_GROUP_END:
        tp_collectives_read_group_end(message);
        break;
    case TP_MESSAGE_STALL:
        tp_write_stall((const struct tp_stall_message *)message->data);
        break;
    case TP_MESSAGE_GPU_SAMPLE:
        TP_BATCH_ADD(gpu_samples, (Tpagent__GpuSample *)message->data);
        break;
    case TP_MESSAGE_SETTING:
        tp_program_settings_read(message);
        break;
    case TP_MESSAGE_LIBRARY:
        tp_program_settings_read_library(message);
        break;
    case TP_MESSAGE_LINE_WINDOW:
        tp_write_line_window(message->data, message->size);
        break;
    case TP_MESSAGE_LAUNCH_INPUTS:
        tp_write_launch_inputs(message->data, message->size);
        break;
    case TP_MESSAGE_BLOB:
        tp_blob_store(message->data, message->size, (char[TP_CONTENT_HASH_DIGITS + 1]){0});
        break;
    // These have a queue of their own.
    case TP_MESSAGE_GPU_EVENTS:
        break;
    }
}

static void read_launch(const struct tp_launch_record *launch)
{
    tp_frames_begin();
    tp_runs_add_launch(launch);
    if (launch->site.api == TPAGENT__API__API_GRAPH_LAUNCH && launch->outcome == TP_OUTCOME_LAUNCHED &&
        tp_collects(TP_COLLECT_HOST))
        tp_expect_transfers(&(struct tp_call_record){.correlation = launch->correlation,
                                                     .start_ns = launch->time_ns,
                                                     .range = launch->range,
                                                     .site = launch->site});
}

static void read_record(const struct tp_record *record)
{
    switch ((enum tp_record_kind)record->kind) {
    case TP_RECORD_LAUNCH:
        read_launch((const struct tp_launch_record *)record);
        break;
    case TP_RECORD_SPAN:
        tp_write_span((const struct tp_span_record *)record);
        break;
    case TP_RECORD_TRANSFER_CALL:
        tp_expect_transfers((const struct tp_call_record *)record);
        break;
    case TP_RECORD_WAIT:
        tp_write_wait((const struct tp_call_record *)record);
        break;
    case TP_RECORD_SAMPLE:
        tp_write_sample((const struct tp_sample_record *)record);
        break;
    case TP_RECORD_FLIGHT_SAMPLE:
        tp_recorder_add_sample((const struct tp_sample_record *)record);
        break;
    case TP_RECORD_STEP_MARK:
        tp_write_step_mark((const struct tp_step_record *)record);
        break;
    }
    write_frame_if_full();
}

static void list_unpublished_launches(void)
{
    tp_bytes_clear(&writer.unpublished_launches);
    for (struct tp_thread *thread = tp_threads(); thread; thread = thread->next) {
        // Pairs with tp_launch_end: a launch that is not listed here is in the snapshot that follows.
        uint32_t correlation = tp_load_acquire(&thread->unpublished_launch);
        if (correlation)
            tp_bytes_append(&writer.unpublished_launches, &correlation, sizeof correlation);
    }
}

// A kernel can finish, and be flushed, before its launch call has returned.
static bool must_wait_for_launch(const struct tp_gpu_event *run)
{
    bool is_unpublished = false;
    for (size_t i = 0; i < writer.unpublished_launches.size / sizeof(uint32_t); i++)
        is_unpublished |= ((const uint32_t *)writer.unpublished_launches.data)[i] == run->correlation;
    if (!is_unpublished || writer.is_ending || tp_runs_has_launch(run->correlation)) {
        writer.waiting_since_ns = 0;
        return false;
    }
    writer.waiting_since_ns = writer.waiting_since_ns ? writer.waiting_since_ns : tp_now();
    return tp_now() - writer.waiting_since_ns < LAUNCH_PATIENCE;
}

static void write_body_run(const struct tp_gpu_event *run)
{
    tp_frames_begin();
    tp_runs_add_run(run);
    write_frame_if_full();
}

static void read_gpu_events(void)
{
    for (; writer.waiting; writer.waiting = tp_message_free(writer.waiting), writer.next_event = 0) {
        const struct tp_gpu_event *events = (const struct tp_gpu_event *)writer.waiting->data;
        for (; writer.next_event < writer.waiting->size / sizeof *events; writer.next_event++) {
            const struct tp_gpu_event *event = &events[writer.next_event];
            tp_body_runs_note_work(event);
            switch (event->kind) {
            case TP_GPU_KERNEL:
                if (must_wait_for_launch(event))
                    return;
                tp_frames_begin();
                if (!tp_body_runs_hold(event))
                    tp_runs_add_run(event);
                break;
            case TP_GPU_TRANSFER:
                tp_write_transfer(event);
                break;
            }
            write_frame_if_full();
        }
    }
}

static void mark_roots(void)
{
    tp_runs_mark();
    tp_nodes_mark();
    tp_locations_mark_pending();
}

// A run refers to its launch, and a launch to definitions, each sent before it. Taking runs first, then
// launches, then definitions, means that whatever is referred to has been taken too, although the program's
// threads go on sending. They are read in the opposite order, so that it is known by then.
static void drain(void)
{
    // Read before the queue is taken, which then has every run from before that time.
    uint64_t detached_ns = atomic_load(&tp_lost.detached_ns);
    struct tp_message **last = &writer.waiting;
    while (*last)
        last = &(*last)->next;
    *last = tp_queue_take(TP_QUEUE_GPU);
    list_unpublished_launches();
    tp_chunks_snapshot();
    for (struct tp_message *message = tp_queue_take(TP_QUEUE_CONTEXT); message;) {
        read_message(message);
        message = tp_message_free(message);
        write_frame_if_full();
    }
    tp_nodes_drop_if_unreliable();
    tp_chunks_read_snapshot(read_record);
    tp_recorder_write(writer.is_ending);
    read_gpu_events();
    tp_body_runs_release(writer.is_ending, write_body_run);
    if (!writer.waiting && detached_ns != writer.detached_ns)
        tp_runs_give_up_before(writer.detached_ns = detached_ns);
}

static void run_round(void)
{
    // A dormant agent sees no kernel, and tpagent ctl finds processes by their traces.
    if (tp_settings.start_dormant && !tp_frames_have_begun() && tp_has_primary_context())
        tp_frames_begin();
    bool is_asked = (tp_frames_have_begun() || tp_settings.start_dormant) && tp_remote_obey();
    drain();
    bool sweeps = !writer.waiting && tp_definitions_want_sweep();
    if (is_asked || tp_frame_is_due() || (sweeps && tp_frames_have_begun()))
        tp_frame_write(NULL);
    if (is_asked)
        tp_remote_answer(tp_frames_run_count());
    if (sweeps)
        tp_definitions_sweep(mark_roots);
}

static void write_end(int status)
{
    writer.is_ending = true;
    drain();
    // A second try, in a new segment, can at least record what the first one lost.
    if (tp_frames_have_begun() && !tp_frame_write(&status))
        tp_frame_write(&status);
}

static void *run(void *unused)
{
    (void)unused;
    tp_remote_start();
    for (;;) {
        uint64_t period = writer.waiting ? TP_MILLISECOND : ROUND_PERIOD;
        uint64_t ticket = tp_worker_sleep(&tp_writer_worker, tp_now() + period);
        int status;
        if (tp_take_end(&status))
            write_end(status);
        // After the end, the process may vanish at any moment, and would leave a torn frame.
        else if (!writer.is_ending)
            run_round();
        tp_worker_serve(&tp_writer_worker, ticket);
    }
    return NULL;
}

bool tp_writer_start(void)
{
    return tp_worker_start(&tp_writer_worker, "tpagent-writer", run);
}
