// Open NVTX ranges, outermost first, with their texts. A range is only sent to the writer once something is
// recorded in it. A zeroed list is empty, and belongs to one thread.
#pragma once

#include "agent/core/bytes.h"

enum {
    TP_MAX_RANGE_TEXT_BYTES = 2048,
    TP_MERGED_LISTS = 3,
};

struct tp_range_name {
    // Lives as long as the process, so its address tells domains apart. "" for the default one.
    const char *domain;
    // Shorter than TP_MAX_RANGE_TEXT_BYTES.
    const char *text;
};

struct tp_range_start {
    uint64_t time_ns;
    // tp_recording_edges() at that time.
    uint32_t edges;
};

struct tp_open_range {
    // Of the range within those before it in the list.
    uint64_t key;
    uint64_t name_hash;
    struct tp_range_start start;
    const char *domain;
    size_t text_offset;
};

struct tp_range_list {
    struct tp_bytes ranges;
    struct tp_bytes texts;
};

static inline size_t tp_range_count(const struct tp_range_list *list)
{
    return list->ranges.size / sizeof(struct tp_open_range);
}

static inline struct tp_open_range *tp_range_at(const struct tp_range_list *list, size_t index)
{
    return (struct tp_open_range *)list->ranges.data + index;
}

static inline struct tp_range_name tp_range_name_at(const struct tp_range_list *list, size_t index)
{
    const struct tp_open_range *range = tp_range_at(list, index);
    return (struct tp_range_name){range->domain, (const char *)list->texts.data + range->text_offset};
}

uint64_t tp_range_hash(struct tp_range_name name);

// False when memory ran out.
bool tp_range_list_add(struct tp_range_list *list, struct tp_range_name name, struct tp_range_start start);
void tp_range_list_remove(struct tp_range_list *list, size_t index);
void tp_range_list_clear(struct tp_range_list *list);
void tp_range_list_free(struct tp_range_list *list);

// Each defines ranges for the writer, and returns the key of the innermost, or 0.
uint64_t tp_range_define(uint64_t parent, struct tp_range_name name);
// The first depth ranges of the list.
uint64_t tp_range_list_define(const struct tp_range_list *list, size_t depth);
// The ranges of several lists, each within those that began before it.
uint64_t tp_range_lists_define(const struct tp_range_list *const lists[TP_MERGED_LISTS]);
