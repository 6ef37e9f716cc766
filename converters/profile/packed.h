// A finished table in a tenth of the memory, since a summary may hold those of thousands of processes.
#pragma once

#include "converters/profile/table.h"

struct tp_packed_row {
    // Interned, because the ranks of a job have the same keys.
    const struct tp_key *key;
    // Where its figures begin.
    size_t offset;
};

// Empty when zeroed.
struct tp_packed_table {
    TP_ARRAY(struct tp_packed_row) rows;
    uint8_t *figures;
    size_t figures_size;
};

// Replaces the contents of packed, and releases the table. The keys must be from names.
void tp_pack_table(struct tp_packed_table *packed, struct tp_names *names, struct tp_table *table);
// The same for keys from other names, which are copied.
void tp_pack_foreign_table(struct tp_packed_table *packed, struct tp_names *names, struct tp_table *table);
void tp_packed_table_release(struct tp_packed_table *packed);

// Replaces the contents of row, whose stats the caller releases after the last call.
void tp_unpack_row(const struct tp_packed_table *packed, const struct tp_packed_row *from,
                   struct tp_row *row);
// For the caller to release.
struct tp_table tp_unpack_table(const struct tp_packed_table *packed);
