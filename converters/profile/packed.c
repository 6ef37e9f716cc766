// A row's figures are its packed durations, a mask of the measures that those do not imply, and these.
#include "converters/profile/packed.h"

#include "proto/varint.h"

static void pack_figures(struct tp_buffer *out, const struct tp_row *row)
{
    union tp_measure_values measures = {row->sum}, implied = {tp_observed_measures(&row->stats)};
    uint64_t mask = 0;
    for (size_t i = 0; i < TP_MEASURES; i++)
        mask |= (uint64_t)(measures.values[i] != implied.values[i]) << i;
    tp_stats_pack(&row->stats, out);
    uint8_t bytes[TP_MAX_VARINT_BYTES];
    tp_buffer_add(out, bytes, (size_t)(tp_varint_put(bytes, mask) - bytes));
    for (size_t i = 0; i < TP_MEASURES; i++)
        if (mask >> i & 1)
            tp_buffer_add(out, &measures.values[i], sizeof(double));
}

void tp_pack_table(struct tp_packed_table *packed, struct tp_names *names, struct tp_table *table)
{
    tp_packed_table_release(packed);
    TP_SCOPED(tp_buffer) figures = {0};
    packed->rows.items = tp_alloc(table->rows.count, sizeof *packed->rows.items);
    TP_EACH(row, table->rows) {
        packed->rows.items[packed->rows.count++] =
            (struct tp_packed_row){tp_names_intern(names, &row->key, sizeof row->key), figures.size};
        pack_figures(&figures, row);
    }
    packed->figures = tp_memdup(tp_buffer_string(&figures), figures.size);
    packed->figures_size = figures.size;
    tp_table_release(table);
}

void tp_pack_foreign_table(struct tp_packed_table *packed, struct tp_names *names, struct tp_table *table)
{
    tp_table_rename(table, names);
    tp_pack_table(packed, names, table);
}

void tp_packed_table_release(struct tp_packed_table *packed)
{
    free(packed->rows.items);
    free(packed->figures);
    *packed = (struct tp_packed_table){0};
}

void tp_unpack_row(const struct tp_packed_table *packed, const struct tp_packed_row *from, struct tp_row *row)
{
    const uint8_t *next = packed->figures + from->offset, *end = packed->figures + packed->figures_size;
    uint64_t mask = 0;
    tp_stats_unpack(&row->stats, &next, end);
    tp_varint_get(&next, end, &mask);
    union tp_measure_values measures = {tp_observed_measures(&row->stats)};
    for (; mask; mask &= mask - 1, next += sizeof(double))
        memcpy(&measures.values[__builtin_ctzll(mask)], next, sizeof(double));
    row->key = *from->key;
    row->sum = measures.named;
}

struct tp_table tp_unpack_table(const struct tp_packed_table *packed)
{
    struct tp_table table = {0};
    TP_EACH(row, packed->rows)
        tp_unpack_row(packed, row, TP_APPEND(table.rows));
    return table;
}
