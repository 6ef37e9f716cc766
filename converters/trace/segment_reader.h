// Joins one segment. Different threads may read different segments at once.
#pragma once

#include "converters/trace/events.h"

void tp_read_segment(struct tp_trace *trace, struct tp_segment *segment, const struct tp_consumer *consumer,
                     void *state);
