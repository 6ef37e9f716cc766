// Dictionary entries for stack frames. They wait for the end of the frame, so that each library or source
// file is read once for all its new frames.
#pragma once

#include "agent/writer/definitions.h"

void tp_locations_write_later(const struct tp_definition *definition);
void tp_locations_write_pending(void);
void tp_locations_mark_pending(void);
void tp_locations_drop_pending(void);

// Each sets the detail of those locations for which it finds one. All are in the one file, by rising
// position.
void tp_find_symbols(const char *path, struct tp_location_fields *const *locations, size_t count);
void tp_find_source_lines(const char *path, struct tp_location_fields *const *locations, size_t count);
