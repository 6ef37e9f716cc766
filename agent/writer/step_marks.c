#include "agent/writer/events.h"

#include "agent/core/progress.h"
#include "agent/writer/batch.h"
#include "agent/writer/dictionary.h"

void tp_write_step_mark(const struct tp_step_record *mark)
{
    tp_note_step(mark->end_ns);
    tp_store_relaxed(&tp_program_progress.has_no_work,
                     mark->kind == TPAGENT__STEP_MARK_KIND__STEP_MARK_KIND_NO_WORK);
    tp_batch_add_step_marks(&(struct tp_step_mark_row){.kind = mark->kind,
                                                       .start_ns = mark->start_ns,
                                                       .duration_ns = mark->end_ns - mark->start_ns,
                                                       .thread = mark->thread,
                                                       .key = mark->key,
                                                       .name = tp_dictionary_id(tp_definition(mark->name)),
                                                       .requests = mark->requests,
                                                       .tokens = mark->tokens,
                                                       .samples = mark->samples,
                                                       .padded_tokens = mark->padded_tokens});
}
