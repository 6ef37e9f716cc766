// What the parts of a summary's writer share: ids for names, and memory for the frame that is being made.
#pragma once

#include "converters/profile/key.h"

struct tp_summary_writer {
    // From each entry's address to its id. By type, the last id, and the highest text id in its list.
    struct tp_map ids;
    uint32_t counts[TP_FACTS + 1];
    uint32_t highest_texts[TP_FACTS + 1];
    // The entries that the frame being made is the first to use, and that frame's memory.
    struct tp_buffer texts;
    TP_ARRAY(uint32_t) calls;
    struct tp_buffer source_digests;
    TP_ARRAY(uint32_t) facts;
    struct tp_arena frame;
};

// type is that of a text, a call or facts. 0 for NULL. A new entry is added to the frame.
uint32_t tp_name_id(struct tp_summary_writer *writer, enum tp_dimension_type type, const void *entry);
void tp_summary_writer_release(struct tp_summary_writer *writer);

// Both live until the frame is written.
#define TP_NEW_MESSAGE(writer, type) tp_arena_message(&(writer)->frame, &tpagent__##type##__descriptor)

static inline void *tp_new_array(struct tp_summary_writer *writer, size_t count, size_t size)
{
    return tp_arena_alloc(&writer->frame, count * size);
}
