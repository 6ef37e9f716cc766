// How a listing differs between two runs, as a unified diff shows it.
#include "converters/kernel/code.h"

enum {
    CONTEXT_LINES = 2,
    // Longer stretches than this allows are shown as replaced whole.
    MAX_COMPARED_PAIRS = 1 << 24,
};

static bool is_same(const struct tp_listed_line *a, const struct tp_listed_line *b)
{
    return strcmp(a->text ? a->text : "", b->text ? b->text : "") == 0;
}

// Marks every line by a longest common subsequence. common[i][k] is its length for a from i on and b from k
// on.
static tp_changed_lines mark_lines(const tp_listing *a, const tp_listing *b)
{
    size_t width = b->count + 1, pairs = (a->count + 1) * width;
    TP_FREED uint16_t *common = pairs <= MAX_COMPARED_PAIRS ? tp_alloc(pairs, sizeof *common) : NULL;
    for (size_t i = a->count; common && i-- > 0;)
        for (size_t k = b->count; k-- > 0;)
            common[i * width + k] = is_same(&a->items[i], &b->items[k])
                                        ? common[(i + 1) * width + k + 1] + 1
                                        : TP_MAX(common[(i + 1) * width + k], common[i * width + k + 1]);
    tp_changed_lines marked = {0};
    for (size_t i = 0, k = 0; i < a->count || k < b->count;) {
        bool has_both = i < a->count && k < b->count;
        if (has_both && is_same(&a->items[i], &b->items[k])) {
            TP_PUSH(marked, (struct tp_changed_line){' ', .line = &b->items[k++]});
            i++;
        } else if (has_both ? !common || common[(i + 1) * width + k] >= common[i * width + k + 1]
                            : i < a->count) {
            TP_PUSH(marked, (struct tp_changed_line){'-', .line = &a->items[i++]});
        } else {
            TP_PUSH(marked, (struct tp_changed_line){'+', .line = &b->items[k++]});
        }
    }
    return marked;
}

bool tp_compare_listings(const tp_listing *before, const tp_listing *after, tp_changed_lines *changes)
{
    if (!before->count || !before->items[0].text || !after->count || !after->items[0].text)
        return false;
    TP_FREED tp_changed_lines all = mark_lines(before, after);
    for (size_t i = 0, last_kept = 0; i < all.count; i++) {
        bool is_near = false;
        for (size_t k = i - TP_MIN(i, (size_t)CONTEXT_LINES); k <= i + CONTEXT_LINES && k < all.count; k++)
            is_near |= all.items[k].mark != ' ';
        if (!is_near)
            continue;
        all.items[i].follows_gap = changes->count && last_kept + 1 < i;
        TP_PUSH(*changes, all.items[i]);
        last_kept = i;
    }
    return true;
}
