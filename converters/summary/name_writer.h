// What the parts of a summary's writer share: ids for names, and memory for the frame that is being made.
#pragma once

#include "converters/profile/names.h"
#include "converters/util/buffer.h"
#include "converters/util/map.h"

struct tp_summary_writer {
    struct tp_buffer *out;
    struct tp_names *names;
    // From each entry's address to its id.
    struct tp_map ids;
    uint32_t text_count;
    uint32_t call_count;
    uint32_t facts_count;
    // The entries that the frame being made is the first to use, and that frame's memory.
    TP_ARRAY(char *) texts;
    TP_ARRAY(uint32_t) calls;
    TP_ARRAY(uint8_t) source_digests;
    TP_ARRAY(uint32_t) facts;
    struct tp_arena frame;
    struct tp_arena id_memory;
};

// 0 for NULL. A new entry is added to the frame.
uint32_t tp_text_id(struct tp_summary_writer *writer, const char *text);
uint32_t tp_call_id(struct tp_summary_writer *writer, const struct tp_call *call);
uint32_t tp_facts_id(struct tp_summary_writer *writer, const struct tp_facts *facts);

// Both live until the frame is written.
void *tp_new_message(struct tp_summary_writer *writer, const ProtobufCMessageDescriptor *type);
void *tp_new_array(struct tp_summary_writer *writer, size_t count, size_t size);
