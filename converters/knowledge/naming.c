#include "converters/knowledge/naming.h"

#include "converters/util/temporary.h"

#define INDUCTOR_PREFIX "triton_"
#define AUTOGRAD_NODES TP_AUTOGRAD "generated::"
// Parts of the names of driver calls.
#define ASYNCHRONOUS_CALLS TP_WORDS("Async", "Memset")

const char *tp_short_file(const char *path)
{
    const char *name = tp_base_name(path);
    if (strcmp(name, "__init__.py") == 0 && name > path)
        for (name--; name > path && name[-1] != '/';)
            name--;
    return name;
}

static void write_frame(struct tp_buffer *text, const char *before, const struct tp_call *call)
{
    TP_FREED char *frame = tp_shown_call(call)->line ? tp_sprintf("%s (%s:%u)", call->function,
                                                                  tp_short_file(call->file), call->line)
                                                     : tp_call_text(call, false);
    tp_buffer_printf(text, "%s%s", before, frame);
}

char *tp_text_of_place(struct tp_place place, size_t frames)
{
    struct tp_buffer text = {0};
    if (place.line)
        write_frame(&text, "", place.line);
    if (place.library)
        write_frame(&text, " > ", place.library);
    const struct tp_call *call = place.from;
    for (size_t shown = place.library ? 2 : 1; call && shown < frames; shown++) {
        write_frame(&text, ", from ", call);
        call = tp_own_call(call->caller);
    }
    return tp_buffer_take(&text);
}

const char *tp_source_text(const struct tp_call *call)
{
    const char *path = call && call->line && !tp_is_user_call(call) ? tp_path_in_packages(call->file) : NULL;
    if (!path)
        return call ? call->source : "";
    return tp_text("%s:%u%s%s", path, call->line, call->source[0] ? ": " : "", call->source);
}

char *tp_call_text(const struct tp_call *call, bool whole_path)
{
    if (!call)
        return tp_strdup("(no stack)");
    call = tp_shown_call(call);
    if (!call->line && !call->file[0] && call->function[0])
        return tp_strdup(call->function);
    const char *file = whole_path ? call->file : tp_short_file(call->file);
    if (call->line)
        return tp_sprintf("%s:%u in %s", file, call->line, call->function);
    const char *signature = call->function[0] ? call->function : "?";
    TP_FREED char *function = whole_path ? tp_strdup(signature) : tp_function_name(signature);
    if (!tp_starts_with(function, AUTOGRAD_NODES) || !tp_ends_with(function, "::apply"))
        return tp_sprintf("%s in %s", function, file[0] ? file : "?");
    const char *node = function + strlen(AUTOGRAD_NODES);
    return tp_sprintf("%.*s in the backward pass", (int)strcspn(node, ":"), node);
}

char *tp_range_text(const struct tp_call *range)
{
    if (!range || !range->caller)
        return tp_strdup(range ? range->function : "(no range)");
    TP_FREED char *outer = tp_range_text(range->caller);
    return tp_sprintf("%s > %s", outer, range->function);
}

char *tp_thread_family(const char *name)
{
    struct tp_buffer family = {0};
    for (const char *at = name; *at;) {
        size_t digits = at > name && strchr("-_ ", at[-1]) ? strspn(at, "0123456789") : 0;
        tp_buffer_char(&family, digits ? '*' : *at);
        at += digits ? digits : 1;
    }
    return tp_buffer_take(&family);
}

size_t tp_kernel_family_length(const char *name)
{
    size_t whole = strlen(name);
    size_t length = whole;
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    bool numbered = tp_starts_with(name, INDUCTOR_PREFIX) && length < whole && name[length - 1] == '_';
    return numbered ? length - 1 : whole;
}

bool tp_is_asynchronous_call(const char *name)
{
    return name && tp_contains_any(name, ASYNCHRONOUS_CALLS);
}
