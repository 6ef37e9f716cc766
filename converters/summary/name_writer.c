#include "converters/summary/name_writer.h"

// Most texts are used first by the entry that they follow in the file, and a 0 for each compresses to
// nothing.
static uint32_t text_within(struct tp_summary_writer *writer, enum tp_dimension_type list, const char *text)
{
    uint32_t id = tp_name_id(writer, TP_TEXT, text), highest = writer->highest_texts[list];
    writer->highest_texts[list] = TP_MAX(highest, id);
    return id == highest + 1 ? 0 : id;
}

static void add_call(struct tp_summary_writer *writer, const struct tp_call *call)
{
    uint32_t caller = tp_name_id(writer, TP_CALL, call->caller);
    TP_PUSH(writer->calls, caller ? writer->counts[TP_CALL] + 1 - caller : 0);
    TP_PUSH(writer->calls, text_within(writer, TP_CALL, call->function));
    TP_PUSH(writer->calls, text_within(writer, TP_CALL, call->file));
    TP_PUSH(writer->calls, text_within(writer, TP_CALL, call->source));
    TP_PUSH(writer->calls, call->line);
    tp_buffer_char(&writer->source_digests, (char)call->source_digest);
}

static void add_facts(struct tp_summary_writer *writer, const struct tp_facts *facts)
{
    TP_PUSH(writer->facts, (uint32_t)facts->count);
    for (size_t i = 0; i < facts->count; i++) {
        TP_PUSH(writer->facts, text_within(writer, TP_FACTS, facts->items[i].name));
        TP_PUSH(writer->facts, text_within(writer, TP_FACTS, facts->items[i].value));
    }
}

uint32_t tp_name_id(struct tp_summary_writer *writer, enum tp_dimension_type type, const void *entry)
{
    if (!entry)
        return 0;
    uint32_t *id = tp_map_value(&writer->ids, (const void *)&entry, sizeof entry, sizeof *id);
    if (*id)
        return *id;
    if (type == TP_CALL)
        add_call(writer, entry);
    else if (type == TP_FACTS)
        add_facts(writer, entry);
    else
        tp_buffer_add(&writer->texts, entry, strlen(entry) + 1);
    return *id = ++writer->counts[type];
}

void tp_summary_writer_release(struct tp_summary_writer *writer)
{
    tp_map_release(&writer->ids);
    tp_buffer_release(&writer->texts);
    free(writer->calls.items);
    tp_buffer_release(&writer->source_digests);
    free(writer->facts.items);
    tp_arena_release(&writer->frame);
}
