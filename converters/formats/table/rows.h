// The tables of the csv and jsonl formats. That of kernel runs is here, and the others are in events.c.
#pragma once

#include "converters/formats/format.h"
#include "converters/formats/table/cells.h"
#include "converters/util/buffer.h"

int tp_export_table(struct tp_trace *trace, const struct tp_export_options *options,
                    const struct tp_table_syntax *syntax);
