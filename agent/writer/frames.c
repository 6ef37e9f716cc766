#include "agent/writer/frames.h"

#include "agent/core/identity.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/writer/batch.h"
#include "agent/writer/communicators.h"
#include "agent/writer/dictionary.h"
#include "agent/writer/flight/recorder.h"
#include "agent/writer/header.h"
#include "agent/writer/locations.h"
#include "agent/writer/modules.h"
#include "agent/writer/program_settings.h"
#include "agent/writer/runs.h"
#include "agent/writer/scopes.h"
#include "agent/writer/segment.h"
#include "agent/writer/states.h"

#include <stdlib.h>

// With CUPTI's flush period, this keeps what a killed process loses under a second.
#define FRAME_PERIOD (300 * TP_MILLISECOND)
// Between windows, a frame holds little more than its own totals.
#define RESTING_FRAME_PERIOD (2 * TP_SECOND)
#define IDLE_FRAME_PERIOD (10 * TP_SECOND)
// A rank that others wait for is taken for dead after two seconds without a frame.
#define IDLE_RANK_FRAME_PERIOD TP_SECOND

static struct {
    bool have_begun;
    uint64_t last_ns;
    unsigned warnings_written;
    Tpagent__Totals totals;
} frames = {.totals = TPAGENT__TOTALS__INIT};

void tp_frames_begin(void)
{
    if (!frames.have_begun)
        tp_log(TP_LOG_INFO, "recording to %s", tp_identity.folder);
    frames.have_begun = true;
}

bool tp_frames_have_begun(void)
{
    return frames.have_begun;
}

uint64_t tp_frames_run_count(void)
{
    return frames.totals.runs;
}

static void update_totals(Tpagent__Totals *totals, bool process_ends)
{
    struct tp_coverage coverage = tp_coverage();
    const char *fault = atomic_load(&tp_lost.device_fault);
    tp_runs_fill_totals(totals, process_ends);
    tp_modules_fill_totals(totals);
    tp_recorder_fill_totals(totals);
    totals->rotated_runs = tp_segment_rotated_runs();
    totals->cupti_dropped = tp_load_relaxed(&tp_lost.cupti_dropped);
    totals->overflow_runs = tp_load_relaxed(&tp_lost.overflow_runs);
    totals->skipped_runs = tp_load_relaxed(&tp_lost.skipped_runs);
    totals->lost_contexts = tp_load_relaxed(&tp_lost.contexts) + tp_load_relaxed(&tp_lost.node_changes);
    totals->lost_transfers = tp_load_relaxed(&tp_lost.transfers);
    totals->lost_spans = tp_load_relaxed(&tp_lost.spans);
    totals->lost_calls = tp_load_relaxed(&tp_lost.calls);
    totals->lost_samples = tp_load_relaxed(&tp_lost.samples);
    totals->torn_samples = tp_load_relaxed(&tp_lost.torn_samples);
    totals->lost_step_marks = tp_load_relaxed(&tp_lost.step_marks);
    totals->lost_blobs = tp_load_relaxed(&tp_lost.blobs);
    totals->lazy_loads_end_ns = tp_load_relaxed(&tp_lost.lazy_loads_end_ns);
    totals->recording_ns = coverage.recording_ns;
    totals->elapsed_ns = coverage.elapsed_ns;
    totals->windows = coverage.windows;
    const char *obstacle = atomic_load(&tp_lost.attached_because);
    totals->attached_because = (char *)(obstacle ? obstacle : "");
    totals->detaches = tp_load_relaxed(&tp_lost.detaches);
    totals->device_fault = (char *)(fault ? fault : "");
}

static bool encode_and_append(const int *exit_status, uint64_t runs)
{
    tp_locations_write_pending();
    tp_communicators_write_changes();
    unsigned warnings = frames.warnings_written;
    for (const char *text; (text = tp_log_kept(warnings)); warnings++)
        TP_BATCH_ADD(warnings, (char *)text);
    if (tp_segment_is_empty())
        tp_header_add(tp_segment_sequence());
    update_totals(&frames.totals, exit_status != NULL);
    Tpagent__End end = TPAGENT__END__INIT;
    end.exit_status = exit_status ? *exit_status : 0;
    size_t size;
    uint8_t *frame = tp_batch_encode(&frames.totals, exit_status ? &end : NULL, &size);
    if (!frame)
        tp_warn_once("cannot encode a part of the trace (%m); what is lost is counted");
    bool written = frame && tp_segment_append(frame, size, runs);
    free(frame);
    if (written)
        frames.warnings_written = warnings;
    return written;
}

bool tp_frame_write(const int *exit_status)
{
    frames.last_ns = tp_now();
    tp_runs_finish_frame(exit_status != NULL);
    uint64_t runs = tp_batch_length(TP_COLUMN(executions, gap_ns));
    bool written = frames.have_begun && encode_and_append(exit_status, runs);
    if (!written) {
        frames.totals.unwritten_runs += runs;
        tp_add_relaxed(&tp_lost.transfers, tp_batch_length(TP_COLUMN(transfers, start_ns)));
        tp_add_relaxed(&tp_lost.spans, tp_batch_length(TP_COLUMN(spans, start_ns)));
        tp_add_relaxed(&tp_lost.calls, tp_batch_length(TP_COLUMN(calls, start_ns)));
        tp_add_relaxed(&tp_lost.samples, tp_batch_length(TP_COLUMN(samples, time_ns)) +
                                             tp_batch_length(TP_COLUMN(flight_samples, time_ns)));
        tp_add_relaxed(&tp_lost.step_marks, tp_batch_length(TP_COLUMN(step_marks, start_ns)));
    }
    tp_batch_clear();
    // Later frames would refer to the dictionary entries of a lost one.
    if (!written || tp_segment_is_full() || tp_dictionary_is_full()) {
        tp_segment_close();
        tp_dictionary_restart();
        tp_states_add_current();
        tp_communicators_restart();
        tp_operator_changes_add_current();
        tp_program_settings_add_current();
        tp_runs_carry_open_launches();
    }
    tp_batch_take_news();
    return written;
}

bool tp_frame_is_due(void)
{
    uint64_t now_ns = tp_now(), age_ns = now_ns - frames.last_ns;
    if (!frames.have_begun || age_ns < FRAME_PERIOD)
        return false;
    if (age_ns >= (tp_has_communicators() ? IDLE_RANK_FRAME_PERIOD : IDLE_FRAME_PERIOD) ||
        tp_log_kept(frames.warnings_written))
        return true;
    // A window's last records come soon after it.
    bool rests = tp_settings.every_ns && tp_has_rested_since(now_ns - RESTING_FRAME_PERIOD);
    return (!rests || age_ns >= RESTING_FRAME_PERIOD) &&
           (tp_batch_take_news() || tp_load_relaxed(&tp_lost.skipped_runs) != frames.totals.skipped_runs);
}
