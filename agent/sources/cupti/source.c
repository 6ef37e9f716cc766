#include "agent/sources/source.h"

#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mailbox.h"
#include "agent/core/settings.h"
#include "agent/driver/faults.h"
#include "agent/sources/cupti/activity.h"
#include "agent/sources/cupti/attachment.h"
#include "agent/sources/cupti/guest.h"
#include "agent/sources/cupti/kernel_records.h"
#include "agent/sources/cupti/kinds.h"

// How long running kernels get to finish before a guest's forced flush takes their times.
#define KERNEL_PATIENCE (500 * TP_MILLISECOND)
// How long kernel records may stay on after a period, for the sake of its last replays.
#define REPLAY_PATIENCE (30 * TP_SECOND)
// How long a scheduled window waits for the detach after the last one.
#define LEAVING_PATIENCE (12 * TP_SECOND)
#define FINALIZER_PATIENCE (30 * TP_SECOND)
#define SETTLE_PERIOD (TP_MILLISECOND / 4)

static struct {
    Tpagent__State state;
    uint64_t since_ns;
    bool owes_hand_over;
} level = {.state = TP_STATE(PAUSED)};

static bool start(void)
{
    return tp_settings.start_dormant || tp_attach(TP_ATTACH_AT_START);
}

static bool prepare(bool is_urgent)
{
    if (!is_urgent && tp_attachment_is_leaving() && tp_now() < level.since_ns + LEAVING_PATIENCE)
        return false;
    return tp_attachment_stay(tp_now() + FINALIZER_PATIENCE) && tp_attachment_prepare();
}

static bool attach(enum tp_attach_place place)
{
    return tp_attachment_stay(tp_now() + FINALIZER_PATIENCE) && tp_attach(place);
}

// The guest's thread waits for us, and is about to enable kinds of its own.
static bool attach_for_guest(void)
{
    if (!attach(TP_ATTACH_FOR_GUEST))
        return false;
    tp_kinds_catch_up();
    return true;
}

static bool start_recording(void)
{
    // No launch may find the callbacks on and take the records for off.
    if (!tp_attachment_is_usable())
        tp_mode_set(TP_MODE_EDGE);
    uint64_t start_ns = tp_now();
    bool has_started = attach(TP_ATTACH_ANYWHERE) && tp_kernel_records_start();
    if (tp_detaches())
        tp_log(TP_LOG_DEBUG, "enabling took %.1f ms", (double)(tp_now() - start_ns) / TP_MILLISECOND);
    return has_started;
}

static bool set_level(Tpagent__State state)
{
    if ((level.state == TP_STATE(HANDED_OVER) && state != TP_STATE(FAILED) && !tp_activity_claim()) ||
        (state == TP_STATE(HANDED_OVER) && !attach_for_guest()) ||
        (state == TP_STATE(RECORDING) && !start_recording()))
        return false;
    if (tp_load_relaxed(&tp_mailbox.failed)) {
        tp_attachment_stay(0);
        tp_kinds_are_gone();
        tp_kernel_records_abandon();
    } else if (state != TP_STATE(RECORDING)) {
        tp_kernel_records_stop(state == TP_STATE(BETWEEN_WINDOWS) ? TP_MODE_IGNORE : TP_MODE_COUNT);
        // A budget's windows are too many for that.
        if (tp_detaches() && tp_settings.budget == 0 && level.state == TP_STATE(RECORDING))
            tp_attachment_leave(tp_now());
    }
    level = (__typeof__(level)){state, tp_now(), state == TP_STATE(HANDED_OVER)};
    return true;
}

static void take_buffers_back(uint64_t deadline_ns)
{
    tp_activity_flush(false);
    while (tp_activity_buffers_out() && !tp_load_relaxed(&tp_lost.device_fault) && tp_now() < deadline_ns) {
        tp_sleep(2 * TP_MILLISECOND);
        tp_activity_flush(false);
    }
    tp_activity_flush(true);
}

static void hand_over(void)
{
    uint64_t deadline_ns = tp_now() + KERNEL_PATIENCE;
    while (!tp_kernel_records_settle(deadline_ns))
        tp_sleep(SETTLE_PERIOD);
    tp_activity_lend_buffers(true);
    take_buffers_back(deadline_ns);
    tp_activity_use_guest_clock();
}

static uint64_t settle(uint64_t now_ns)
{
    if (tp_kinds_are_awaited())
        tp_kinds_catch_up();
    if (tp_guest_has_come() && !tp_load_relaxed(&tp_mailbox.failed))
        attach_for_guest();
    uint64_t leaving_wake_ns = tp_attachment_go_on_leaving(now_ns);
    if (tp_attachment_is_leaving())
        return leaving_wake_ns;
    if (level.owes_hand_over)
        hand_over();
    level.owes_hand_over = false;
    if (tp_kernel_records_settle(level.since_ns + REPLAY_PATIENCE))
        return UINT64_MAX;
    return now_ns + tp_max(SETTLE_PERIOD, (now_ns - tp_min(now_ns, level.since_ns)) / 4);
}

static bool records_are_ours(void)
{
    return level.state != TP_STATE(HANDED_OVER) && !tp_load_relaxed(&tp_mailbox.failed) &&
           tp_attachment_is_usable();
}

static void flush(void)
{
    // CUPTI keeps a faulted device's records until it is forced.
    if (records_are_ours() && (level.state == TP_STATE(RECORDING) || tp_activity_buffers_out()))
        tp_activity_flush(tp_load_relaxed(&tp_lost.device_fault) != NULL);
}

static void drain(uint64_t deadline_ns)
{
    if (!tp_attachment_stay(deadline_ns) || !records_are_ours())
        return;
    if (tp_activity_buffers_out())
        tp_check_for_device_fault();
    take_buffers_back(deadline_ns);
}

const struct tp_source tp_cupti_source = {
    start, prepare, set_level, settle, flush, drain, tp_attachment_release};
