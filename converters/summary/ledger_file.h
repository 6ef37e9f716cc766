// A process's steps and ledgers in a summary's file.
#pragma once

#include "converters/summary/name_reader.h"
#include "converters/summary/name_writer.h"

// NULL if steps were not sought.
Tpagent__Steps *tp_steps_encode(struct tp_summary_writer *writer, const struct tp_process_steps *steps);
// Accepts NULL.
void tp_steps_decode(struct tp_summary_reader *reader, const Tpagent__Steps *from,
                     struct tp_process_steps *steps);
