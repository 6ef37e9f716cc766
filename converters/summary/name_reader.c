#include "converters/summary/name_reader.h"

#include "converters/summary/old_names.h"
#include "proto/format_limits.h"

enum {
    NUMBERS_PER_CALL = 5,
};

const void *tp_look_up(struct tp_summary_reader *reader, enum tp_dimension_type type, uint64_t id)
{
    reader->malformed |= id > reader->entries[type].count;
    return id && id <= reader->entries[type].count ? reader->entries[type].items[id - 1] : NULL;
}

static const char *text_within(struct tp_summary_reader *reader, enum tp_dimension_type list, uint32_t id)
{
    id = id ? id : reader->highest_texts[list] + 1;
    reader->highest_texts[list] = TP_MAX(reader->highest_texts[list], id);
    const char *text = tp_look_up(reader, TP_TEXT, id);
    return text ? text : "";
}

static const struct tp_call *read_call(struct tp_summary_reader *reader, const Tpagent__Names *from,
                                       size_t index)
{
    const uint32_t *ids = &from->calls[index * NUMBERS_PER_CALL];
    uint64_t caller = reader->version == 1 || !ids[0] ? ids[0] : reader->entries[TP_CALL].count + 1 - ids[0];
    struct tp_call call = {.caller = tp_look_up(reader, TP_CALL, caller), .line = ids[4]};
    call.function = text_within(reader, TP_CALL, ids[1]);
    call.file = text_within(reader, TP_CALL, ids[2]);
    call.source = text_within(reader, TP_CALL, ids[3]);
    // Version 1 may have lines with their literals, and then has no digests.
    if (reader->version == 1)
        tp_set_source(reader->contents.names, &call, call.source);
    if (index < from->source_digests.len)
        call.source_digest = from->source_digests.data[index];
    return tp_names_call(reader->contents.names, call);
}

void tp_add_read_names(struct tp_summary_reader *reader, const Tpagent__Names *from)
{
    struct tp_names *names = reader->contents.names;
    for (size_t i = 0; i < from->n_texts; i++)
        TP_PUSH(reader->entries[TP_TEXT], tp_names_text(names, tp_renew_text(from->texts[i])));
    const char *texts = (const char *)from->joined_texts.data;
    reader->malformed |= from->joined_texts.len && texts[from->joined_texts.len - 1];
    for (size_t at = 0; at < from->joined_texts.len && !reader->malformed; at += strlen(texts + at) + 1)
        TP_PUSH(reader->entries[TP_TEXT], tp_names_text(names, texts + at));
    for (size_t i = 0; i < from->n_calls / NUMBERS_PER_CALL && !reader->malformed; i++) {
        const struct tp_call *call = read_call(reader, from, i);
        reader->malformed |= call->depth > TP_MAX_STACK_DEPTH;
        TP_PUSH(reader->entries[TP_CALL], call);
    }
    TP_FREED TP_ARRAY(struct tp_fact) facts = {0};
    for (size_t i = 0; i < from->n_facts && !reader->malformed;) {
        size_t count = from->facts[i++];
        reader->malformed |= count > (from->n_facts - i) / 2;
        for (facts.count = 0; facts.count < count && !reader->malformed; i += 2) {
            const char *name = text_within(reader, TP_FACTS, from->facts[i]);
            struct tp_fact fact = {name, text_within(reader, TP_FACTS, from->facts[i + 1])};
            TP_PUSH(facts, reader->version == 1 ? tp_renew_fact(names, fact) : fact);
        }
        TP_PUSH(reader->entries[TP_FACTS], tp_names_facts(names, facts.items, facts.count));
    }
}
