#include "converters/kernel/changes.h"

enum {
    CONTEXT_LINES = 2,
    // Longer stretches than this allows are shown as replaced whole.
    MAX_COMPARED_PAIRS = 1 << 24,
};

static void compare_facts(struct tp_study_changes *changes, const struct tp_facts *before,
                          const struct tp_facts *after)
{
    for (size_t i = 0; after && i < after->count; i++) {
        const char *old = tp_facts_get(before, after->items[i].name);
        if (!old || strcmp(old, after->items[i].value) != 0)
            TP_PUSH(changes->facts,
                    (struct tp_changed_fact){after->items[i].name, old, after->items[i].value});
    }
    for (size_t i = 0; before && i < before->count; i++)
        if (!tp_facts_get(after, before->items[i].name))
            TP_PUSH(changes->facts,
                    (struct tp_changed_fact){before->items[i].name, before->items[i].value, NULL});
}

static bool is_same(const struct tp_listed_line *a, const struct tp_listed_line *b)
{
    return strcmp(a->text ? a->text : "", b->text ? b->text : "") == 0;
}

// Marks every line by a longest common subsequence. common[i][k] is its length for a from i on and b from k
// on.
static void mark_lines(struct tp_code_changes *marked, const struct tp_listed_line *a, size_t a_count,
                       const struct tp_listed_line *b, size_t b_count)
{
    size_t width = b_count + 1;
    uint16_t *common =
        (a_count + 1) * width <= MAX_COMPARED_PAIRS ? tp_alloc((a_count + 1) * width, sizeof *common) : NULL;
    for (size_t i = a_count; common && i-- > 0;)
        for (size_t k = b_count; k-- > 0;)
            common[i * width + k] = is_same(&a[i], &b[k])
                                        ? common[(i + 1) * width + k + 1] + 1
                                        : TP_MAX(common[(i + 1) * width + k], common[i * width + k + 1]);
    for (size_t i = 0, k = 0; i < a_count || k < b_count;) {
        bool has_both = i < a_count && k < b_count;
        struct tp_changed_line *line = TP_APPEND(marked->lines);
        if (has_both && is_same(&a[i], &b[k])) {
            *line = (struct tp_changed_line){.mark = ' ', .line = &b[k++]};
            i++;
        } else if (has_both ? !common || common[(i + 1) * width + k] >= common[i * width + k + 1]
                            : i < a_count) {
            *line = (struct tp_changed_line){.mark = '-', .line = &a[i++]};
        } else {
            *line = (struct tp_changed_line){.mark = '+', .line = &b[k++]};
        }
    }
    free(common);
}

static bool has_text(const struct tp_listing *listing)
{
    return listing->lines.count && listing->lines.items[0].text;
}

static struct tp_code_changes compare_listings(const struct tp_listing *before,
                                               const struct tp_listing *after)
{
    struct tp_code_changes all = {0}, near = {.compared = has_text(before) && has_text(after)};
    if (near.compared)
        mark_lines(&all, before->lines.items, before->lines.count, after->lines.items, after->lines.count);
    for (size_t i = 0, last_kept = 0; i < all.lines.count; i++) {
        bool is_near = false;
        for (size_t k = i - TP_MIN(i, (size_t)CONTEXT_LINES); k <= i + CONTEXT_LINES && k < all.lines.count;
             k++)
            is_near |= all.lines.items[k].mark != ' ';
        if (!is_near)
            continue;
        all.lines.items[i].follows_gap = near.lines.count && last_kept + 1 < i;
        TP_PUSH(near.lines, all.lines.items[i]);
        last_kept = i;
    }
    free(all.lines.items);
    return near;
}

struct tp_study_changes tp_compare_studies(const struct tp_study *base, const struct tp_study *study)
{
    struct tp_study_changes changes = {.base = base};
    compare_facts(&changes, base->main.shape, study->main.shape);
    compare_facts(&changes, base->main.build, study->main.build);
    for (size_t language = 0; language < TP_COUNT(changes.code); language++)
        changes.code[language] =
            compare_listings(&base->code.listings[language], &study->code.listings[language]);
    return changes;
}

void tp_study_changes_release(struct tp_study_changes *changes)
{
    free(changes->facts.items);
    for (size_t language = 0; language < TP_COUNT(changes->code); language++)
        free(changes->code[language].lines.items);
}
