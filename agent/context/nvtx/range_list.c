#include "agent/context/nvtx/range_list.h"

#include "agent/core/channel/queue.h"
#include "proto/format_limits.h"
#include "proto/hash.h"

static uint64_t key_at_depth(const struct tp_range_list *list, size_t depth)
{
    return depth ? tp_range_at(list, depth - 1)->key : 0;
}

uint64_t tp_range_hash(struct tp_range_name name)
{
    return tp_mix(XXH3_64bits(name.text, strlen(name.text)), (uintptr_t)name.domain);
}

bool tp_range_list_add(struct tp_range_list *list, struct tp_range_name name, struct tp_range_start start)
{
    if (!tp_bytes_reserve(&list->ranges, sizeof(struct tp_open_range)) ||
        !tp_bytes_reserve(&list->texts, strlen(name.text) + 1))
        return false;
    uint64_t name_hash = tp_range_hash(name);
    struct tp_open_range range = {tp_mix(key_at_depth(list, tp_range_count(list)), name_hash), name_hash,
                                  start, name.domain, list->texts.size};
    tp_bytes_append(&list->ranges, &range, sizeof range);
    tp_bytes_append_text(&list->texts, name.text);
    return true;
}

void tp_range_list_remove(struct tp_range_list *list, size_t index)
{
    struct tp_open_range *ranges = tp_range_at(list, 0);
    uint8_t *text = list->texts.data + ranges[index].text_offset;
    size_t text_size = strlen((const char *)text) + 1;
    list->texts.size -= text_size;
    memmove(text, text + text_size, list->texts.size - ranges[index].text_offset);
    list->ranges.size -= sizeof *ranges;
    for (size_t i = index; i < tp_range_count(list); i++) {
        ranges[i] = ranges[i + 1];
        ranges[i].text_offset -= text_size;
        ranges[i].key = tp_mix(key_at_depth(list, i), ranges[i].name_hash);
    }
}

void tp_range_list_clear(struct tp_range_list *list)
{
    tp_bytes_clear(&list->ranges);
    tp_bytes_clear(&list->texts);
}

void tp_range_list_free(struct tp_range_list *list)
{
    tp_bytes_free(&list->ranges);
    tp_bytes_free(&list->texts);
}

static uint64_t define(uint64_t parent, uint64_t name_hash, struct tp_range_name name)
{
    uint64_t key = tp_mix(parent, name_hash);
    if (tp_is_defined(key))
        return key;
    struct tp_bytes message = {0};
    tp_bytes_append(&message, &parent, sizeof parent);
    tp_bytes_append_text(&message, name.domain);
    tp_bytes_append_text(&message, name.text);
    key = tp_define_once(TP_MESSAGE_RANGE, key, &message);
    tp_bytes_free(&message);
    return key;
}

uint64_t tp_range_define(uint64_t parent, struct tp_range_name name)
{
    return define(parent, tp_range_hash(name), name);
}

uint64_t tp_range_list_define(const struct tp_range_list *list, size_t depth)
{
    size_t known = depth;
    while (known > 0 && !tp_is_defined(key_at_depth(list, known)))
        known--;
    for (; known < depth; known++)
        if (!define(key_at_depth(list, known), tp_range_at(list, known)->name_hash,
                    tp_range_name_at(list, known)))
            return 0;
    return key_at_depth(list, depth);
}

uint64_t tp_range_lists_define(const struct tp_range_list *const lists[TP_MERGED_LISTS])
{
    size_t taken[TP_MERGED_LISTS] = {0};
    uint64_t key = 0;
    for (size_t depth = 0; depth < TP_MAX_RANGE_DEPTH; depth++) {
        const struct tp_open_range *earliest = NULL;
        size_t from = 0;
        for (size_t i = 0; i < TP_MERGED_LISTS; i++) {
            const struct tp_open_range *next =
                taken[i] < tp_range_count(lists[i]) ? tp_range_at(lists[i], taken[i]) : NULL;
            if (next && (!earliest || next->start.time_ns < earliest->start.time_ns)) {
                earliest = next;
                from = i;
            }
        }
        if (!earliest ||
            !(key = define(key, earliest->name_hash, tp_range_name_at(lists[from], taken[from]++))))
            break;
    }
    return key;
}
