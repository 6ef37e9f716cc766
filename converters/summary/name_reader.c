#include "converters/summary/name_reader.h"

#include "common/kernel_names.h"
#include "common/text.h"
#include "converters/collect/facts.h"
#include "converters/profile/constants.h"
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
    if (!reader->malformed && tp_starts_with(fact.name, TP_FACT_CONSTEXPR_PREFIX))
        fact.value = tp_names_constant(reader->contents.names, fact.value, false);
    return fact;
}

// Earlier releases stored lines with their literals, and no digests.
static const struct tp_call *current_call(struct tp_summary_reader *reader, const Tpagent__Names *from,
                                          size_t index)
{
    const uint32_t *ids = &from->calls[index * NUMBERS_PER_CALL];
    struct tp_call call = {.caller = tp_look_up(reader, &reader->calls, ids[0]),
                           .function = tp_required_text(reader, ids[1]),
                           .file = tp_required_text(reader, ids[2]),
                           .line = ids[4]};
    const char *line = tp_required_text(reader, ids[3]);
    if (line && call.file)
        tp_set_source(reader->contents.names, &call, line);
    if (index < from->source_digests.len)
        call.source_digest = from->source_digests.data[index];
    return tp_names_call(reader->contents.names, call);
}

const struct tp_facts *tp_current_lines(struct tp_summary_reader *reader, const struct tp_facts *stored)
{
    if (!stored || reader->malformed)
        return NULL;
    struct tp_fact *lines = tp_memdup(stored->items, stored->count * sizeof *lines);
    for (size_t i = 0; i < stored->count; i++)
        lines[i].value = tp_names_source(reader->contents.names, lines[i].value);
    const struct tp_facts *current = tp_names_facts(reader->contents.names, lines, stored->count);
    free(lines);
    return current;
}

void tp_add_read_names(struct tp_summary_reader *reader, const Tpagent__Names *from)
{
    struct tp_names *names = reader->contents.names;
    for (size_t i = 0; i < from->n_texts; i++)
        TP_PUSH(reader->texts.by_id, current_text(names, from->texts[i]));
    for (size_t i = 0; i < from->n_calls / NUMBERS_PER_CALL && !reader->malformed; i++) {
        const struct tp_call *call = current_call(reader, from, i);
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
