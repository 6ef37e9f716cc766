// A process's operators in a summary's file.
#pragma once

#include "converters/summary/name_reader.h"
#include "converters/summary/name_writer.h"

// NULL if there are none.
Tpagent__Operators *tp_operators_encode(struct tp_summary_writer *writer,
                                        const struct tp_operators *operators);
// Accepts NULL.
void tp_operators_decode(struct tp_summary_reader *reader, const Tpagent__Operators *from,
                         struct tp_operators *operators);
