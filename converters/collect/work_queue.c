#include "converters/collect/work_queue.h"

static int by_start(const void *left, const void *right)
{
    const struct tp_work *a = left, *b = right;
    return a->start_ns != b->start_ns ? TP_COMPARE(a->start_ns, b->start_ns)
                                      : TP_COMPARE(a->end_ns, b->end_ns);
}

void tp_work_queue_settle(struct tp_work_queue *queue)
{
    size_t ordered = queue->ordered.count, late = queue->late.count;
    TP_SORT(queue->late, by_start);
    TP_RESERVE(queue->ordered, ordered + late);
    queue->ordered.count += late;
    queue->late.count = 0;
    // From the back, so that the merge writes behind what it reads.
    struct tp_work *items = queue->ordered.items;
    while (late) {
        struct tp_work *to = &items[ordered + late - 1];
        bool is_later = ordered && items[ordered - 1].start_ns > queue->late.items[late - 1].start_ns;
        *to = is_later ? items[--ordered] : queue->late.items[--late];
    }
}
