#include "agent/context/step_marks.h"

#include "agent/core/libcuda.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/core/step_clock.h"
#include "common/glob.h"

static bool marks_are_wanted(void)
{
    enum tp_mode mode = tp_mode_of(tp_mode_word());
    return mode == TP_MODE_RECORD || mode == TP_MODE_IGNORE ||
           (mode == TP_MODE_EDGE && tp_records_in_windows());
}

static void tick(Tpagent__StepMarkKind kind, uint64_t key, uint64_t time_ns)
{
    // CUPTI is detached as a driver call returns. This one does nothing, so it can be made while the GPU is
    // idle.
    if (tp_step_clock_tick(kind, key, time_ns))
        TP_DRIVER(cuDeviceGetCount, &(int){0});
}

void tp_mark_step(struct tp_thread *thread, Tpagent__StepMarkKind kind, uint64_t key, uint64_t start_ns,
                  uint64_t end_ns)
{
    struct tp_step_record mark = {
        {sizeof mark, TP_RECORD_STEP_MARK}, thread->id, start_ns, end_ns, key, kind};
    if (marks_are_wanted() && !tp_chunks_append(&thread->cursor, &mark.record))
        tp_add_relaxed(&tp_lost.step_marks, 1);
    if (tp_detaches())
        tick(kind, key, end_ns);
}

void tp_mark_range_if_step(struct tp_thread *thread, const char *text, uint64_t start_ns)
{
    // The mode first: NVTX can run before the settings are read.
    if (marks_are_wanted() && tp_settings.step_glob &&
        tp_any_glob_matches((const char *const *)&tp_settings.step_glob, 1, text))
        tp_mark_step(thread, TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_RANGE, 0, start_ns, tp_now());
}
