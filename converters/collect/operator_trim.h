// Bounds a table of operators or of compiled regions. One thread at a time.
#pragma once

#include "converters/profile/table.h"

// Keeps that many of the largest rows whole, and has the rest give up parts of their keys until they fit in
// room.
void tp_trim_operators(struct tp_table *table, struct tp_names *names, size_t kept, size_t room);
