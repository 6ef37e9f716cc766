#include "converters/collect/operator_part.h"

#include "converters/profile/summary.h"

enum {
    // A summary keeps this many rows whole, and folds the rest into at most that many.
    KEPT_ROWS = 3000,
    FOLDED_ROWS = 1000,
    KEPT_REGIONS = 200,
    // Segments are merged with this many times the room, so that the order of rows has time to settle.
    MERGING_ROOM = 8,
};

// Each gives up what the one before it does, and more.
enum folding {
    WHOLE,
    LAYERS_FOLDED,
    WITHOUT_INPUTS,
    WITHOUT_PLACES,
    PHASE_ALONE,
};

struct tp_operator_part *tp_operator_part_new(void)
{
    struct tp_operator_part *part = tp_alloc(1, sizeof *part);
    part->names = tp_names_new();
    return part;
}

void tp_operator_part_restart(struct tp_operator_part *part, enum tp_operator_basis basis)
{
    tp_operator_table_release(&part->kernels);
    tp_operator_table_release(&part->regions);
    tp_map_free(&part->steps, NULL);
    part->basis = basis;
}

void tp_operator_part_free(struct tp_operator_part *part)
{
    if (!part)
        return;
    tp_operator_part_restart(part, TP_BASIS_NONE);
    tp_names_free(part->names);
    free(part);
}

static struct tp_operator_key fold(struct tp_names *names, struct tp_operator_key key, enum folding folding)
{
    // A copy must not come to pass for a kernel.
    const char *other =
        tp_is_transfer(&key) || !key.kernel ? key.kernel : tp_names_text(names, TP_OVERFLOW_NAME);
    switch (folding) {
    case PHASE_ALONE:
        return (struct tp_operator_key){.phase = key.phase,
                                        .kernel = other,
                                        .name = key.name ? tp_names_text(names, TP_OVERFLOW_NAME) : NULL};
    case WITHOUT_PLACES:
        key.stack = NULL;
        key.lines = NULL;
        key.kernel = other;
        __attribute__((fallthrough));
    case WITHOUT_INPUTS:
        key.inputs = NULL;
        __attribute__((fallthrough));
    case LAYERS_FOLDED:
        key.module = tp_fold_layers(names, key.module);
        __attribute__((fallthrough));
    case WHOLE:
        break;
    }
    return key;
}

static void copy_row(struct tp_operator_table *to, struct tp_names *names, struct tp_operator_row row)
{
    row.key = (struct tp_operator_key){.module = tp_names_copy_call(names, row.key.module),
                                       .scope = tp_names_text(names, row.key.scope),
                                       .outer = tp_names_text(names, row.key.outer),
                                       .name = tp_names_text(names, row.key.name),
                                       .inputs = tp_names_copy_facts(names, row.key.inputs),
                                       .lines = tp_names_copy_facts(names, row.key.lines),
                                       .stack = tp_names_copy_call(names, row.key.stack),
                                       .kernel = tp_names_text(names, row.key.kernel),
                                       .phase = row.key.phase};
    tp_operator_table_add(to, &row, 1);
}

static int by_falling_size(const void *left, const void *right)
{
    return TP_COMPARE(*(const double *)right, *(const double *)left);
}

// Regions have no time, and rank by their calls.
static double size_of(const struct tp_operator_row *row)
{
    return row->key.kernel ? row->figures.total_ns : row->figures.calls;
}

// Copies the table into other names. Rows stay in the order of their first use, in which neighbours have most
// in common. Rows of one operator's call are folded together or not at all, since one of them has its work.
static struct tp_operator_table trim(const struct tp_operator_table *table, struct tp_names *own,
                                     struct tp_names *names, size_t kept, size_t room)
{
    struct tp_operator_table calls = {0};
    size_t *call_of = tp_alloc(table->rows.count, sizeof *call_of);
    double *sizes = tp_alloc(table->rows.count + 1, sizeof *sizes);
    for (size_t i = 0; i < table->rows.count; i++) {
        struct tp_operator_key key = table->rows.items[i].key;
        key.kernel = NULL;
        call_of[i] = tp_operator_position(&calls, &key);
        calls.rows.items[call_of[i]].figures.total_ns += size_of(&table->rows.items[i]);
    }
    for (size_t i = 0; i < table->rows.count; i++)
        sizes[i] = calls.rows.items[call_of[i]].figures.total_ns;
    qsort(sizes, table->rows.count, sizeof *sizes, by_falling_size);
    double largest_folded = table->rows.count > kept + room ? sizes[kept] : -1;

    struct tp_operator_table trimmed = {0};
    struct tp_operator_table folded = {0};
    for (size_t i = 0; i < table->rows.count; i++) {
        if (calls.rows.items[call_of[i]].figures.total_ns > largest_folded)
            copy_row(&trimmed, names, table->rows.items[i]);
        else
            TP_PUSH(folded.rows, table->rows.items[i]);
    }
    for (enum folding folding = LAYERS_FOLDED;
         folding <= PHASE_ALONE && trimmed.rows.count + folded.rows.count > kept + room; folding++) {
        struct tp_operator_table fewer = {0};
        for (size_t i = 0; i < folded.rows.count; i++)
            tp_operator_table_add(&fewer,
                                  &(struct tp_operator_row){fold(own, folded.rows.items[i].key, folding),
                                                            folded.rows.items[i].figures},
                                  1);
        tp_operator_table_release(&folded);
        folded = fewer;
    }
    for (size_t i = 0; i < folded.rows.count; i++)
        copy_row(&trimmed, names, folded.rows.items[i]);
    tp_operator_table_release(&folded);
    tp_operator_table_release(&calls);
    free(sizes);
    free(call_of);
    return trimmed;
}

static struct tp_operators trim_part(struct tp_operator_part *part, struct tp_names *names, size_t room)
{
    return (struct tp_operators){
        .kernels = trim(&part->kernels, part->names, names, room * KEPT_ROWS, room * FOLDED_ROWS),
        .regions = trim(&part->regions, part->names, names, room * KEPT_REGIONS, room * KEPT_REGIONS)};
}

// Also drops the names that no row has any more.
static void compact(struct tp_operator_part *part)
{
    struct tp_names *names = tp_names_new();
    struct tp_operators trimmed = trim_part(part, names, MERGING_ROOM);
    tp_operator_table_release(&part->kernels);
    tp_operator_table_release(&part->regions);
    tp_names_free(part->names);
    part->names = names;
    part->kernels = trimmed.kernels;
    part->regions = trimmed.regions;
}

void tp_operator_part_merge(struct tp_operator_part **part, struct tp_operator_part **next)
{
    struct tp_operator_part *to = *part;
    struct tp_operator_part *from = *next;
    *next = NULL;
    if (from && (!to || from->basis > to->basis)) {
        *part = from;
        from = to;
    } else if (from && from->basis == to->basis) {
        for (size_t i = 0; i < from->kernels.rows.count; i++)
            copy_row(&to->kernels, to->names, from->kernels.rows.items[i]);
        for (size_t i = 0; i < from->regions.rows.count; i++)
            copy_row(&to->regions, to->names, from->regions.rows.items[i]);
        for (size_t i = 0; i < from->steps.entries.count; i++)
            tp_map_add(&to->steps, from->steps.entries.items[i].key, sizeof(uint32_t));
        if (to->kernels.rows.count + to->regions.rows.count >
            2 * (size_t)MERGING_ROOM * (KEPT_ROWS + FOLDED_ROWS))
            compact(to);
    }
    tp_operator_part_free(from);
}

static int by_number(const void *left, const void *right)
{
    return TP_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void tp_operator_part_finish(struct tp_operator_part *part, struct tp_names *names,
                             struct tp_operators *result)
{
    bool named = false;
    for (size_t i = 0; part && i < part->kernels.rows.count; i++)
        named |= tp_has_context(&part->kernels.rows.items[i].key);
    if (!named)
        return;
    *result = trim_part(part, names, 1);
    tp_map_free(&result->kernels.positions, NULL);
    tp_map_free(&result->regions.positions, NULL);
    result->steps = (double)part->steps.entries.count;
    result->warm_up = part->basis == TP_BASIS_WARM_UP_STEPS;
    TP_ARRAY(uint32_t) numbers = {0};
    for (size_t i = 0; i < part->steps.entries.count; i++)
        memcpy(TP_APPEND(numbers), part->steps.entries.items[i].key, sizeof(uint32_t));
    TP_SORT(numbers, by_number);
    for (; result->listed_steps < TP_MIN(numbers.count, (size_t)TP_LISTED_STEPS); result->listed_steps++)
        result->step_numbers[result->listed_steps] = numbers.items[result->listed_steps];
    free(numbers.items);
}
