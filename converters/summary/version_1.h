// Fills today's tables from a process of a version 1 summary, as releases 1666306 and 07db630 wrote them.
#pragma once

#include "converters/summary/name_reader.h"

// process has all that the versions share.
void tp_read_version_1(struct tp_summary_reader *reader, const Tpagent__ProcessSummary *from,
                       struct tp_process_summary *process);
