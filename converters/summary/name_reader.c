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

const char *tp_required_text(struct tp_summary_reader *reader, uint32_t id)
{
    const char *text = tp_look_up(reader, TP_TEXT, id);
    reader->malformed |= !text;
    return text ? text : "";
}

static const struct tp_call *read_call(struct tp_summary_reader *reader, const Tpagent__Names *from,
                                       size_t index)
{
    const uint32_t *ids = &from->calls[index * NUMBERS_PER_CALL];
    struct tp_call call = {.caller = tp_look_up(reader, TP_CALL, ids[0]),
                           .function = tp_required_text(reader, ids[1]),
                           .file = tp_required_text(reader, ids[2]),
                           .source = tp_required_text(reader, ids[3]),
                           .line = ids[4]};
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
    bool is_old = reader->version == 1;
    for (size_t i = 0; i < from->n_texts; i++)
        TP_PUSH(reader->entries[TP_TEXT],
                tp_names_text(names, is_old ? tp_renew_text(from->texts[i]) : from->texts[i]));
    for (size_t i = 0; i < from->n_calls / NUMBERS_PER_CALL && !reader->malformed; i++) {
        const struct tp_call *call = read_call(reader, from, i);
        reader->malformed |= call->depth > TP_MAX_STACK_DEPTH;
        TP_PUSH(reader->entries[TP_CALL], call);
    }
    TP_ARRAY(struct tp_fact) facts = {0};
    for (size_t i = 0; i < from->n_facts && !reader->malformed;) {
        size_t count = from->facts[i++];
        reader->malformed |= count > (from->n_facts - i) / 2;
        for (facts.count = 0; facts.count < count && !reader->malformed; i += 2) {
            struct tp_fact fact = {tp_required_text(reader, from->facts[i]),
                                   tp_required_text(reader, from->facts[i + 1])};
            TP_PUSH(facts, is_old ? tp_renew_fact(names, fact) : fact);
        }
        TP_PUSH(reader->entries[TP_FACTS], tp_names_facts(names, facts.items, facts.count));
    }
    free(facts.items);
}
