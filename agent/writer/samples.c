#include "agent/writer/events.h"

#include "agent/core/losses.h"
#include "agent/writer/batch.h"
#include "agent/writer/dictionary.h"

void tp_write_sample(const struct tp_sample_record *sample)
{
    uint32_t stack = tp_dictionary_id(tp_definition(sample->stack));
    if (stack)
        tp_batch_add_samples(&(struct tp_host_sample_row){
            .time_ns = sample->time_ns,
            .thread = sample->thread,
            .stack = stack,
            .state = sample->state,
            .holder_stack = tp_dictionary_id(tp_definition(sample->holder_stack)),
            .holder_name = tp_dictionary_id(tp_definition(sample->holder_name))});
    else
        tp_add_relaxed(&tp_lost.samples, 1);
}
