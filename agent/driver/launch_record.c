#include "agent/driver/launch_record.h"

#include "agent/context/native_stack.h"
#include "agent/context/ranges.h"
#include "agent/context/torch/generated.h"
#include "agent/context/torch/operators.h"
#include "agent/context/triton/arguments.h"
#include "agent/context/triton/choices.h"
#include "agent/core/settings.h"

static size_t write_arguments(struct tp_launch_draft *draft, const tp_py_frame *frame)
{
    uint8_t *out = draft->record.arguments;
    if (draft->device_updatable)
        return tp_write_arguments_note("the GPU itself may change this graph node's arguments", out);
    if (draft->kernel->signature_size)
        return tp_write_triton_arguments(draft->kernel, draft->parameters, frame, out);
    return tp_write_raw_arguments(draft->kernel, draft->parameters, out);
}

void tp_draft_add_context(struct tp_thread *thread, struct tp_launch_draft *draft)
{
    struct tp_launch_record *record = &draft->record;
    record->site.thread = thread->id;
    record->site.kernel = draft->kernel ? draft->kernel->key : 0;
    // The parameters of a refused launch may be the reason for the refusal.
    bool has_arguments =
        tp_collects(TP_COLLECT_ARGS) && draft->kernel && record->outcome != TP_OUTCOME_FAILED;
    bool reads_frames = tp_collects(TP_COLLECT_PYTHON) || (has_arguments && draft->kernel->signature_size);
    const tp_py_frame *frame = reads_frames ? tp_python_frames_begin(thread) : NULL;
    if (tp_collects(TP_COLLECT_PYTHON))
        record->site.python_stack = tp_python_stack(frame, &tp_generated_origins);
    if (has_arguments)
        record->arguments_size = (uint16_t)write_arguments(draft, frame);
    if (has_arguments && draft->kernel->signature_size)
        tp_note_autotuner_choice(thread, frame, record->time_ns);
    tp_python_frames_end(thread);
    if (tp_collects(TP_COLLECT_NATIVE))
        record->site.native_stack = tp_native_stack(thread, record->site.kernel);
    record->range = tp_current_range(thread);
    tp_operators_add_scopes(thread, record);
    record->record.size = (uint16_t)((sizeof *record + record->arguments_size + 7) & ~7U);
}
