#include "agent/context/steps/marks.h"

#include "agent/context/nvtx/range_list.h"
#include "agent/context/torch/switch.h"
#include "agent/core/libcuda.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "agent/core/step_clock.h"
#include "common/glob.h"

#include <errno.h>

static atomic_bool has_marked_range;

static bool marks_are_wanted(void)
{
    enum tp_mode mode = tp_mode_of(tp_mode_word());
    return mode == TP_MODE_RECORD || mode == TP_MODE_IGNORE ||
           (mode == TP_MODE_EDGE && tp_records_in_windows());
}

struct tp_thread *tp_marking_thread(void)
{
    return tp_mode_of(tp_mode_word()) == TP_MODE_OFF ? NULL : tp_thread();
}

void tp_record_step(struct tp_thread *thread, struct tp_step_record mark, const char *name)
{
    if (!marks_are_wanted())
        return;
    int saved_errno = errno;
    mark.record = (struct tp_record){sizeof mark, TP_RECORD_STEP_MARK};
    mark.thread = thread->id;
    mark.name = name && *name ? tp_range_define(0, (struct tp_range_name){"", name}) : 0;
    if (!tp_chunks_append(&thread->cursor, &mark.record))
        tp_add_relaxed(&tp_lost.step_marks, 1);
    errno = saved_errno;
}

void tp_pass_step(const struct tp_step_record *mark)
{
    int saved_errno = errno;
    struct tp_step_tick tick = tp_step_clock_tick(mark->kind, mark->key, mark->end_ns);
    // CUPTI is detached as a driver call returns. This one does nothing, so it can be made while the GPU is
    // idle.
    if (tick.was_held)
        TP_DRIVER(cuDeviceGetCount, &(int){0});
    // A replay needs no sample, since its nodes have their scopes.
    if (tick.is_heeded && mark->kind != TP_MARK_KIND(REPLAY) && mark->kind != TP_MARK_KIND(NO_WORK))
        tp_operators_note_step(tp_mix(mark->kind, mark->key), mark->end_ns);
    errno = saved_errno;
}

void tp_mark_step(struct tp_thread *thread, struct tp_step_record mark)
{
    if (mark.kind != TP_MARK_KIND(REPLAY) || !tp_step_clock_is_in_batch())
        tp_record_step(thread, mark, NULL);
    tp_pass_step(&mark);
}

void tp_mark_range_if_step(struct tp_thread *thread, const char *text, uint64_t start_ns)
{
    // The mode first: NVTX can run before the settings are read.
    if (!marks_are_wanted() || !tp_settings.step_glob ||
        !tp_any_glob_matches((const char *const *)&tp_settings.step_glob, 1, text))
        return;
    tp_store_relaxed(&has_marked_range, true);
    tp_mark_step(thread, (struct tp_step_record){
                             .kind = TP_MARK_KIND(RANGE), .start_ns = start_ns, .end_ns = tp_now()});
}

bool tp_has_marked_range(void)
{
    return tp_load_relaxed(&has_marked_range);
}
