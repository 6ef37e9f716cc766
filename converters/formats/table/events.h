// The tables of copies, waits and steps.
#pragma once

#include "converters/formats/format.h"
#include "converters/formats/table/cells.h"

void tp_write_event_table(struct tp_trace *trace, enum tp_export_table kind, struct tp_cells cells);
