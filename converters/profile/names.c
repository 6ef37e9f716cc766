#include "converters/profile/names.h"

#include "converters/util/literals.h"
#include "proto/hash.h"

// Calls, keys and lists of facts hold only interned pointers, so all kinds are equal when their bytes are.
struct tp_names {
    struct tp_map entries;
    // From a line of a program to its entry.
    struct tp_map sources;
    bool sealed;
};

const void *tp_names_intern(struct tp_names *names, const void *bytes, size_t size)
{
    // Zeros read as an empty text, call or list.
    static const struct tp_call unknown;
    if (names->sealed) {
        const void *known = tp_map_get(&names->entries, bytes, size);
        return known ? known : &unknown;
    }
    struct tp_map_entry *entry = tp_map_put(&names->entries, bytes, size);
    entry->value = (void *)entry->key;
    return entry->key;
}

struct tp_names *tp_names_new(void)
{
    return tp_alloc(1, sizeof(struct tp_names));
}

void tp_names_free(struct tp_names *names)
{
    if (!names)
        return;
    tp_map_release(&names->entries);
    tp_map_release(&names->sources);
    free(names);
}

void tp_names_seal(struct tp_names *names, bool sealed)
{
    names->sealed = sealed;
}

const char *tp_names_text(struct tp_names *names, const char *text)
{
    return text ? tp_names_intern(names, text, strlen(text)) : NULL;
}

const char *tp_names_source(struct tp_names *names, const char *line)
{
    const char *source = tp_map_get_text(&names->sources, line);
    if (source)
        return source;
    TP_FREED char *text = tp_without_literals(line);
    source = tp_names_text(names, text);
    if (!names->sealed)
        tp_map_put_text(&names->sources, line)->value = (void *)source;
    return source;
}

void tp_set_source(struct tp_names *names, struct tp_call *call, const char *line)
{
    call->source = tp_names_source(names, line[0] && tp_is_python_file(call->file) ? line : "");
    bool is_changed = call->source[0] && strcmp(call->source, line) != 0;
    call->source_digest = is_changed ? (uint8_t)XXH3_64bits(line, strlen(line)) : 0;
}

const struct tp_call *tp_names_call(struct tp_names *names, struct tp_call call)
{
    const char *empty = call.function && call.file && call.source ? NULL : tp_names_text(names, "");
    call.function = call.function ? call.function : empty;
    call.file = call.file ? call.file : empty;
    call.source = call.source ? call.source : empty;
    call.depth = (uint16_t)(call.caller ? call.caller->depth + 1 : 1);
    return tp_names_intern(names, &call, sizeof call);
}

const struct tp_facts *tp_names_facts(struct tp_names *names, const struct tp_fact *items, size_t count)
{
    if (!count)
        return NULL;
    size_t size = sizeof(struct tp_facts) + count * sizeof *items;
    TP_FREED struct tp_facts *facts = tp_alloc(1, size);
    facts->count = count;
    memcpy(facts->items, items, count * sizeof *items);
    return tp_names_intern(names, facts, size);
}

const struct tp_call *tp_names_copy_call_under(struct tp_names *names, const struct tp_call *root,
                                               const struct tp_call *call)
{
    if (!call)
        return root;
    return tp_names_call(names,
                         (struct tp_call){.caller = tp_names_copy_call_under(names, root, call->caller),
                                          .function = tp_names_text(names, call->function),
                                          .file = tp_names_text(names, call->file),
                                          .source = tp_names_text(names, call->source),
                                          .line = call->line,
                                          .source_digest = call->source_digest});
}

const struct tp_call *tp_names_copy_call(struct tp_names *names, const struct tp_call *call)
{
    return tp_names_copy_call_under(names, NULL, call);
}

const struct tp_facts *tp_names_copy_facts(struct tp_names *names, const struct tp_facts *facts)
{
    TP_FREED TP_ARRAY(struct tp_fact) copy = {0};
    for (size_t i = 0; facts && i < facts->count; i++)
        TP_PUSH(copy, (struct tp_fact){tp_names_text(names, facts->items[i].name),
                                       tp_names_text(names, facts->items[i].value)});
    return tp_names_facts(names, copy.items, copy.count);
}

const struct tp_facts *tp_names_common_facts(struct tp_names *names, const struct tp_facts *a,
                                             const struct tp_facts *b)
{
    if (!a || a == b)
        return a;
    TP_FREED TP_ARRAY(struct tp_fact) common = {0};
    for (size_t i = 0; i < a->count; i++)
        if (tp_facts_get(b, a->items[i].name) == a->items[i].value)
            TP_PUSH(common, a->items[i]);
    return tp_names_facts(names, common.items, common.count);
}

const char *tp_facts_get(const struct tp_facts *facts, const char *name)
{
    for (size_t i = 0; facts && i < facts->count; i++)
        if (strcmp(facts->items[i].name, name) == 0)
            return facts->items[i].value;
    return NULL;
}

char *tp_facts_text(const struct tp_facts *facts)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; facts && i < facts->count; i++)
        tp_buffer_printf(&text, "%s%s=%s", i ? " " : "", facts->items[i].name, facts->items[i].value);
    return tp_buffer_take(&text);
}

int tp_facts_order(const struct tp_facts *a, const struct tp_facts *b)
{
    int order = TP_COMPARE(a ? a->count : 0, b ? b->count : 0);
    for (size_t i = 0; !order && a && b && i < a->count; i++) {
        order = strcmp(a->items[i].name, b->items[i].name);
        order = order ? order : strcmp(a->items[i].value, b->items[i].value);
    }
    return order;
}
