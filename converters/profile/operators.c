#include "converters/profile/operators.h"

const struct tp_call *tp_fold_layers(struct tp_names *names, const struct tp_call *module)
{
    if (!module)
        return NULL;
    TP_SCOPED(tp_buffer) path = {0};
    for (const char *part = module->function; *part;) {
        size_t length = strcspn(part, "./");
        // PyTorch numbers a layer as "layers.3", and Flax as "Block_3".
        size_t stem = length;
        while (stem && part[stem - 1] >= '0' && part[stem - 1] <= '9')
            stem--;
        bool numbered = stem < length && (!stem || part[stem - 1] == '_');
        tp_buffer_printf(&path, "%.*s%s%.1s", (int)(numbered ? stem : length), part, numbered ? "*" : "",
                         part + length);
        part += length + (part[length] != '\0');
    }
    struct tp_call folded = *module;
    folded.caller = tp_fold_layers(names, module->caller);
    folded.function = tp_names_text(names, tp_buffer_string(&path));
    return tp_names_call(names, folded);
}

char *tp_inputs_text(const struct tp_facts *inputs)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; inputs && i < inputs->count; i++)
        tp_buffer_printf(&text, "%s%s", i ? ", " : "", inputs->items[i].value);
    return tp_buffer_take(&text);
}

static int by_place(const void *left, const void *right)
{
    return strverscmp(((const struct tp_fact *)left)->name, ((const struct tp_fact *)right)->name);
}

const struct tp_facts *tp_sorted_lines(struct tp_names *names, struct tp_fact *lines, size_t count)
{
    if (count > 1)
        qsort(lines, count, sizeof *lines, by_place);
    return tp_names_facts(names, lines, count);
}

char *tp_lines_text(const struct tp_facts *lines)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; lines && i < lines->count; i++) {
        const char *place = lines->items[i].name;
        const char *colon = strrchr(place, ':');
        size_t file = colon ? (size_t)(colon + 1 - place) : strlen(place);
        // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the length ends at the colon.
        if (i && strncmp(place, lines->items[i - 1].name, file) == 0)
            tp_buffer_char(&text, ',');
        else
            tp_buffer_printf(&text, "%s%.*s", i ? " " : "", (int)file, place);
        tp_buffer_add(&text, place + file, strcspn(place + file, " "));
    }
    return tp_buffer_take(&text);
}

static const struct tp_call *add_named(struct tp_names *names, const struct tp_call *caller, const char *name)
{
    return name ? tp_names_call(names,
                                (struct tp_call){.caller = caller, .function = tp_names_text(names, name)})
                : caller;
}

const struct tp_call *tp_context_stack(struct tp_names *names, const struct tp_key *key)
{
    const struct tp_call *module = tp_fold_layers(names, tp_names_copy_call(names, key->module));
    const struct tp_call *call = add_named(names, NULL, tp_phase_name(key));
    call = tp_names_copy_call_under(names, call, key->stack && key->stack->line ? key->stack : NULL);
    call = add_named(names, call, module ? module->function : NULL);
    return add_named(names, call, key->op);
}
