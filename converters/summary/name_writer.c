#include "converters/summary/name_writer.h"

static uint32_t known_id(const struct tp_summary_writer *writer, const void *entry)
{
    const uint32_t *id = entry ? tp_map_get(&writer->ids, (const void *)&entry, sizeof entry) : NULL;
    return id ? *id : 0;
}

static uint32_t new_id(struct tp_summary_writer *writer, const void *entry, uint32_t *count)
{
    ++*count;
    tp_map_put(&writer->ids, (const void *)&entry, sizeof entry)->value =
        tp_arena_copy(&writer->id_memory, count, sizeof *count);
    return *count;
}

uint32_t tp_text_id(struct tp_summary_writer *writer, const char *text)
{
    uint32_t id = known_id(writer, text);
    if (id || !text)
        return id;
    TP_PUSH(writer->texts, (char *)text);
    return new_id(writer, text, &writer->text_count);
}

uint32_t tp_call_id(struct tp_summary_writer *writer, const struct tp_call *call)
{
    uint32_t id = known_id(writer, call);
    if (id || !call)
        return id;
    uint32_t caller = tp_call_id(writer, call->caller);
    TP_PUSH(writer->calls, caller);
    TP_PUSH(writer->calls, tp_text_id(writer, call->function));
    TP_PUSH(writer->calls, tp_text_id(writer, call->file));
    TP_PUSH(writer->calls, tp_text_id(writer, call->source));
    TP_PUSH(writer->calls, call->line);
    TP_PUSH(writer->source_digests, (uint8_t)call->source_digest);
    return new_id(writer, call, &writer->call_count);
}

uint32_t tp_facts_id(struct tp_summary_writer *writer, const struct tp_facts *facts)
{
    uint32_t id = known_id(writer, facts);
    if (id || !facts)
        return id;
    TP_PUSH(writer->facts, (uint32_t)facts->count);
    for (size_t i = 0; i < facts->count; i++) {
        TP_PUSH(writer->facts, tp_text_id(writer, facts->items[i].name));
        TP_PUSH(writer->facts, tp_text_id(writer, facts->items[i].value));
    }
    return new_id(writer, facts, &writer->facts_count);
}

void *tp_new_message(struct tp_summary_writer *writer, const ProtobufCMessageDescriptor *type)
{
    return tp_arena_message(&writer->frame, type);
}

void *tp_new_array(struct tp_summary_writer *writer, size_t count, size_t size)
{
    return tp_arena_alloc(&writer->frame, count * size);
}
