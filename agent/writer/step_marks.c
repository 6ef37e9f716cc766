#include "agent/writer/events.h"

#include "agent/core/progress.h"
#include "agent/writer/batch.h"

void tp_write_step_mark(const struct tp_step_record *mark)
{
    tp_note_step(mark->end_ns);
    tp_batch_add_step_marks(&(struct tp_step_mark_row){.kind = mark->kind,
                                                       .start_ns = mark->start_ns,
                                                       .duration_ns = mark->end_ns - mark->start_ns,
                                                       .thread = mark->thread,
                                                       .key = mark->key});
}
