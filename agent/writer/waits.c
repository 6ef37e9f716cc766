#include "agent/writer/events.h"

#include "agent/writer/batch.h"
#include "agent/writer/dictionary.h"

void tp_write_wait(const struct tp_call_record *call)
{
    struct tp_context context = tp_context_of_call(call);
    tp_batch_add_calls(&(struct tp_timed_call_row){.start_ns = call->start_ns,
                                                   .duration_ns = call->end_ns - call->start_ns,
                                                   .site = tp_dictionary_id(context.site),
                                                   .range = tp_dictionary_id(context.range)});
}
