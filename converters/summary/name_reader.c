#include "converters/summary/name_reader.h"

#include "common/kernel_names.h"
#include "proto/format_limits.h"

#include <inttypes.h>

enum {
    NUMBERS_PER_CALL = 5,
};

const void *tp_look_up(struct tp_summary_reader *reader, const struct tp_read_names *entries, uint32_t id)
{
    reader->malformed |= id > entries->by_id.count;
    return id && id <= entries->by_id.count ? entries->by_id.items[id - 1] : NULL;
}

const char *tp_required_text(struct tp_summary_reader *reader, uint32_t id)
{
    const char *text = tp_look_up(reader, &reader->texts, id);
    reader->malformed |= !text;
    return text;
}

// The first release kept ABI tags in names, and wrote large raw arguments in hex. Both would look like
// changes beside a newer summary.
static const char *current_text(struct tp_names *names, char *text)
{
    if (strstr(text, "[abi:"))
        tp_drop_abi_tags(text);
    return tp_names_text(names, text);
}

static struct tp_fact current_fact(struct tp_summary_reader *reader, const uint32_t *ids)
{
    struct tp_fact fact = {tp_required_text(reader, ids[0]), tp_required_text(reader, ids[1])};
    if (!reader->malformed && fact.name[0] == '#' && strncmp(fact.value, "0x", 2) == 0) {
        char *decimal = tp_sprintf("%" PRIu64, (uint64_t)strtoull(fact.value, NULL, 16));
        fact.value = tp_names_text(reader->contents.names, decimal);
        free(decimal);
    }
    return fact;
}

void tp_add_read_names(struct tp_summary_reader *reader, const Tpagent__Names *from)
{
    struct tp_names *names = reader->contents.names;
    for (size_t i = 0; i < from->n_texts; i++)
        TP_PUSH(reader->texts.by_id, current_text(names, from->texts[i]));
    for (size_t i = 0; i + NUMBERS_PER_CALL <= from->n_calls && !reader->malformed; i += NUMBERS_PER_CALL) {
        const struct tp_call *call = tp_names_call(
            names, (struct tp_call){.caller = tp_look_up(reader, &reader->calls, from->calls[i]),
                                    .function = tp_required_text(reader, from->calls[i + 1]),
                                    .file = tp_required_text(reader, from->calls[i + 2]),
                                    .source = tp_required_text(reader, from->calls[i + 3]),
                                    .line = from->calls[i + 4]});
        reader->malformed |= call->depth > TP_MAX_STACK_DEPTH;
        TP_PUSH(reader->calls.by_id, call);
    }
    TP_ARRAY(struct tp_fact) facts = {0};
    for (size_t i = 0; i < from->n_facts && !reader->malformed;) {
        size_t count = from->facts[i++];
        reader->malformed |= count > (from->n_facts - i) / 2;
        for (facts.count = 0; facts.count < count && !reader->malformed; i += 2)
            TP_PUSH(facts, current_fact(reader, &from->facts[i]));
        TP_PUSH(reader->facts.by_id, tp_names_facts(names, facts.items, facts.count));
    }
    free(facts.items);
}

uint32_t tp_next_value(struct tp_summary_reader *reader, struct tp_read_column *column, size_t row)
{
    reader->malformed |= column->count && row >= column->count;
    return column->value += row < column->count ? (uint32_t)column->differences[row] : 0;
}
