#include "agent/writer/events.h"

#include "agent/core/losses.h"
#include "agent/writer/batch.h"
#include "agent/writer/dictionary.h"

void tp_write_span(const struct tp_span_record *span)
{
    uint32_t range = tp_dictionary_id(tp_definition(span->range));
    if (range)
        tp_batch_add_spans(&(struct tp_span_row){.kind = span->kind,
                                                 .range = range,
                                                 .start_ns = span->start_ns,
                                                 .duration_ns = span->end_ns - span->start_ns,
                                                 .thread = span->thread});
    else
        tp_add_relaxed(&tp_lost.spans, 1);
}
