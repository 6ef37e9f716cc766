// The profile's tables in a summary's file, as Table in proto/summary.proto describes.
#pragma once

#include "converters/summary/name_reader.h"
#include "converters/summary/name_writer.h"

Tpagent__Table *tp_table_encode(struct tp_summary_writer *writer, enum tp_breakdown breakdown,
                                const struct tp_packed_table *packed);
// Adds the rows to the reader's table for their breakdown, if that is a known one.
void tp_table_decode(struct tp_summary_reader *reader, const Tpagent__Table *from);

// Whether the row has all that the code for its breakdown relies on.
bool tp_row_is_valid(enum tp_breakdown breakdown, const struct tp_row *row);
