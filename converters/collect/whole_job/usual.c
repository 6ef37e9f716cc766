#include "converters/collect/whole_job/usual.h"

#include "converters/util/median.h"

enum {
    // On each side. It holds the error of their spread to about a sixth.
    NEIGHBOURS = 32,
    // A median of fewer may be a slow one itself.
    FEWEST_ALIKE = 5,
    // Steps that are very long differ by more than least_ns for no reason worth a word.
    LEAST_FRACTION = 20,
};

struct level {
    double ns;
    double deviation_ns;
};

// Lengths of one series and of about one size.
struct class
{
    struct tp_length *items;
    size_t count;
};

typedef TP_ARRAY(struct class) class_list;

// Half an octave wide.
static uint64_t class_of(const struct tp_length *length)
{
    return (uint64_t)length->series << 8 | (length->size ? 1 + (uint64_t)(2 * log2(length->size)) : 0);
}

static int by_class(const void *left, const void *right)
{
    const struct tp_length *a = left, *b = right;
    int order = TP_COMPARE(class_of(a), class_of(b));
    return order ? order : TP_COMPARE(a->position, b->position);
}

static struct level level_of(const struct tp_length *items, size_t count)
{
    double ns[2 * NEIGHBOURS + 1];
    for (size_t i = 0; i < count; i++)
        ns[i] = (double)items[i].ns;
    double median = tp_median(ns, count);
    return (struct level){median, tp_deviation(ns, count, median)};
}

static struct level level_at(struct class class, size_t at)
{
    size_t before = TP_MIN(at, (size_t)NEIGHBOURS), after = TP_MIN(class.count - at - 1, (size_t)NEIGHBOURS);
    struct level level = level_of(class.items + at - before, before + 1 + after);
    if (before >= FEWEST_ALIKE)
        level.ns = fmax(level.ns, level_of(class.items + at - before, before).ns);
    if (after >= FEWEST_ALIKE)
        level.ns = fmax(level.ns, level_of(class.items + at + 1, after).ns);
    return level;
}

// A step of a rare size takes no longer than a larger one, nor than a smaller one in proportion to their
// sizes.
static struct level bound_for(const class_list *classes, const struct tp_length *rare)
{
    struct level smaller = {INFINITY, 0}, larger = {INFINITY, 0};
    TP_EACH(class, *classes) {
        if (class->count < FEWEST_ALIKE || class->items->series != rare->series || !class->items->size ||
            !rare->size || isfinite(larger.ns))
            continue;
        size_t at;
        TP_FIRST_WHERE(at, class->count - 1, class->items[at].position > rare->position);
        struct level level = level_at(*class, at);
        double ratio = (double)rare->size / class->items[at].size;
        if (ratio > 1)
            smaller = (struct level){ratio * level.ns, ratio * level.deviation_ns};
        else
            larger = level;
    }
    return smaller.ns < larger.ns ? smaller : larger;
}

void tp_find_slow(tp_lengths *lengths, uint64_t least_ns, double deviations)
{
    TP_SORT(*lengths, by_class);
    TP_FREED class_list classes = {0};
    TP_EACH(length, *lengths) {
        if (length == lengths->items || class_of(length) != class_of(length - 1))
            TP_PUSH(classes, (struct class){length, 0});
        classes.items[classes.count - 1].count++;
    }
    tp_lengths slow = {0};
    TP_EACH(class, classes) {
        for (size_t at = 0; at < class->count; at++) {
            struct tp_length length = class->items[at];
            // Nearly all are not even that much longer than their shortest neighbour.
            uint64_t shortest_ns = class->count < FEWEST_ALIKE ? 0 : length.ns;
            for (size_t i = at - TP_MIN(at, (size_t)NEIGHBOURS);
                 i <= TP_MIN(at + NEIGHBOURS, class->count - 1); i++)
                shortest_ns = TP_MIN(shortest_ns, class->items[i].ns);
            if (length.ns - shortest_ns < least_ns)
                continue;
            struct level level =
                class->count < FEWEST_ALIKE ? bound_for(&classes, &length) : level_at(*class, at);
            double margin_ns =
                fmax(fmax((double)least_ns, level.ns / LEAST_FRACTION), deviations * level.deviation_ns);
            if ((double)length.ns < level.ns + margin_ns)
                continue;
            length.usual_ns = (uint64_t)level.ns;
            TP_PUSH(slow, length);
        }
    }
    TP_SORT_BY(length, slow, length->position);
    free(lengths->items);
    *lengths = slow;
}
