#include "converters/profile/table.h"

#include "proto/hash.h"

void tp_measures_add(struct tp_measures *sum, const struct tp_measures *more, double scale)
{
    union tp_measure_values to = {*sum}, from = {*more};
    for (size_t i = 0; i < TP_MEASURES; i++)
        to.values[i] += scale * from.values[i];
    *sum = to.named;
}

// The slot of the key's row, or the empty one where it belongs.
static uint32_t *slot_of(const struct tp_table *table, const struct tp_key *key)
{
    for (size_t at = XXH3_64bits(key, sizeof *key);; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot || memcmp(&table->rows.items[*slot - 1].key, key, sizeof *key) == 0)
            return slot;
    }
}

static void drop_index(struct tp_table *table)
{
    free(table->slots);
    table->slots = NULL;
    table->slot_count = table->indexed = 0;
}

struct tp_row *tp_table_find(struct tp_table *table, const struct tp_key *key)
{
    if (2 * table->rows.count >= table->slot_count) {
        drop_index(table);
        table->slot_count = (size_t)4 << (64 - __builtin_clzll(table->rows.count | 3));
        table->slots = tp_alloc(table->slot_count, sizeof *table->slots);
    }
    for (; table->indexed < table->rows.count; table->indexed++)
        *slot_of(table, &table->rows.items[table->indexed].key) = (uint32_t)table->indexed + 1;
    uint32_t slot = *slot_of(table, key);
    return slot ? &table->rows.items[slot - 1] : NULL;
}

struct tp_row *tp_table_row(struct tp_table *table, const struct tp_key *key)
{
    struct tp_row *row = tp_table_find(table, key);
    if (!row) {
        row = TP_APPEND(table->rows);
        row->key = *key;
    }
    return row;
}

size_t tp_table_position(struct tp_table *table, const struct tp_key *key)
{
    const struct tp_row *row = tp_table_row(table, key);
    return (size_t)(row - table->rows.items);
}

void tp_table_release(struct tp_table *table)
{
    TP_EACH(row, table->rows)
        tp_stats_release(&row->stats);
    free(table->rows.items);
    free(table->slots);
    *table = (struct tp_table){0};
}

struct tp_row *tp_table_add(struct tp_table *table, const struct tp_key *key, const struct tp_row *row)
{
    struct tp_row *sum = tp_table_row(table, key);
    tp_measures_add(&sum->sum, &row->sum, 1);
    tp_stats_merge(&sum->stats, &row->stats);
    return sum;
}

void tp_table_merge(struct tp_table *table, const struct tp_table *other)
{
    TP_EACH(row, other->rows)
        tp_table_add(table, &row->key, row);
    table->steps += other->steps;
}

// An unknown measure is no difference.
static bool is_zero(const struct tp_measures *sum)
{
    union tp_measure_values measures = {*sum};
    for (size_t i = 0; i < TP_MEASURES; i++)
        if (fabs(measures.values[i]) > 0)
            return false;
    return true;
}

void tp_table_subtract(struct tp_table *table, const struct tp_table *other)
{
    TP_EACH(row, other->rows)
        tp_measures_add(&tp_table_row(table, &row->key)->sum, &row->sum, -1);
    size_t kept = 0;
    TP_EACH(row, table->rows) {
        tp_stats_release(&row->stats);
        if (!is_zero(&row->sum))
            table->rows.items[kept++] = *row;
    }
    table->rows.count = kept;
    drop_index(table);
}

void tp_table_scale(struct tp_table *table, double scale)
{
    TP_EACH(row, table->rows) {
        struct tp_measures scaled = {0};
        tp_measures_add(&scaled, &row->sum, scale);
        row->sum = scaled;
    }
}

void tp_table_per_step(struct tp_table *table)
{
    if (table->steps <= 0)
        return;
    TP_EACH(row, table->rows) {
        union tp_measure_values measures = {row->sum};
        for (size_t i = 0; i < TP_MEASURES; i++)
            measures.values[i] /= table->steps;
        row->sum = measures.named;
    }
    table->steps = 1;
}

struct tp_measures tp_table_total(const struct tp_table *table)
{
    struct tp_measures total = {0};
    TP_EACH(row, table->rows)
        tp_measures_add(&total, &row->sum, 1);
    return total;
}

struct tp_measures tp_table_observed(const struct tp_table *table)
{
    struct tp_stats total = {0};
    TP_EACH(row, table->rows) {
        total.count += row->stats.count;
        total.total_ns += row->stats.total_ns;
    }
    return tp_observed_measures(&total);
}

void tp_table_rename(struct tp_table *table, struct tp_names *names)
{
    TP_EACH(row, table->rows)
        row->key = tp_key_copy(names, &row->key);
    drop_index(table);
}

bool tp_adds_up(double parts, double whole, double size)
{
    return !(fabs(parts - whole) > 1e-9 * size);
}

// Whether the groups hold all of the table's time and runs.
__attribute__((unused)) static bool holds_all(const struct tp_table *groups, const struct tp_table *table)
{
    double size_ns = 0;
    TP_EACH(row, table->rows)
        size_ns += fabs(row->sum.ns);
    return tp_table_observed(groups).count == tp_table_observed(table).count &&
           tp_adds_up(tp_table_total(groups).ns, tp_table_total(table).ns, size_ns);
}

struct tp_table tp_table_by(const struct tp_table *table, uint64_t dimensions)
{
    struct tp_table groups = {.steps = table->steps};
    TP_EACH(row, table->rows) {
        struct tp_key key = tp_key_by(&row->key, dimensions);
        tp_table_add(&groups, &key, row);
    }
    assert(holds_all(&groups, table));
    return groups;
}

static struct tp_table group_rest(const struct tp_table *table, size_t kept, struct tp_names *names,
                                  tp_grouping *key_of)
{
    struct tp_table groups = {.steps = table->steps};
    TP_EACH(row, table->rows) {
        struct tp_key key = (size_t)(row - table->rows.items) < kept ? row->key : key_of(names, row);
        tp_table_add(&groups, &key, row);
    }
    assert(holds_all(&groups, table));
    return groups;
}

struct tp_table tp_table_group(const struct tp_table *table, struct tp_names *names, tp_grouping *key_of)
{
    return group_rest(table, 0, names, key_of);
}

void tp_table_trim(struct tp_table *table, size_t kept, struct tp_names *names, tp_grouping *coarser)
{
    struct tp_table trimmed = group_rest(table, kept, names, coarser);
    tp_table_release(table);
    *table = trimmed;
}

void tp_table_truncate(struct tp_table *table, size_t kept)
{
    while (table->rows.count > kept)
        tp_stats_release(&table->rows.items[--table->rows.count].stats);
    drop_index(table);
}

void tp_table_regroup(struct tp_table *table, struct tp_names *names, tp_grouping *key_of)
{
    tp_table_trim(table, 0, names, key_of);
}

void tp_table_sort(struct tp_table *table)
{
    TP_SORT_BY(row, table->rows, -row->sum.ns);
    drop_index(table);
}

static int by_falling_observed(const void *left, const void *right)
{
    const struct tp_row *a = left, *b = right;
    int order = TP_COMPARE(b->stats.total_ns, a->stats.total_ns);
    return order ? order : tp_key_order(&a->key, &b->key);
}

void tp_table_sort_observed(struct tp_table *table)
{
    TP_SORT(table->rows, by_falling_observed);
    drop_index(table);
}
