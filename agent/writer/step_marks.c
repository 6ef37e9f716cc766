#include "agent/writer/events.h"

#include "agent/core/progress.h"
#include "agent/writer/flight/recorder.h"

void tp_write_step_mark(const struct tp_step_record *mark)
{
    tp_note_step(mark->end_ns);
    tp_store_relaxed(&tp_program_progress.has_no_work,
                     mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_NO_WORK);
    tp_recorder_add_mark(mark);
}
