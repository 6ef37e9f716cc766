#include "converters/knowledge/wrappers.h"

#include "converters/knowledge/frames.h"

// Python calls these for every operator, in a mode or a tensor subclass.
#define INTERCEPTORS TP_WORDS("__torch_function__", "__torch_dispatch__")
// What may stand between two names in a list of plain arguments.
#define SEPARATORS ",*= "

static size_t name_length(const char *text, const char *also)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' ||
           (text[length] && strchr(also, text[length])))
        length++;
    return length;
}

struct lone_call {
    // Both are NULL unless the line is one call, whose result it may return or assign.
    const char *function;
    // From behind the bracket to the end of the line, which may come before the closing one.
    const char *arguments;
};

static struct lone_call lone_call_in(const char *line)
{
    size_t targets = name_length(line, ", ");
    line += line[targets] == '=' ? targets + 1 : tp_starts_with(line, "return ") ? strlen("return") : 0;
    line += strspn(line, " ");
    const char *end = line + (tp_starts_with(line, "super().") ? strlen("super()") : 0);
    end += name_length(end, ".");
    if (end == line || *end != '(')
        return (struct lone_call){0};
    int depth = 1;
    const char *at = end + 1;
    for (; *at && depth; at++)
        depth += (*at == '(') - (*at == ')');
    return at[strspn(at, " ")] ? (struct lone_call){0} : (struct lone_call){line, end + 1};
}

// Whether working out the arguments can launch nothing. "**(kwargs or {})" is as plain as "**kwargs".
static bool are_plain(const char *arguments)
{
    const char *rest = arguments + name_length(arguments, SEPARATORS ".");
    if (tp_starts_with(rest - 2, "**("))
        rest += 1 + name_length(rest + 1, " {}");
    for (const char *star = arguments; (star = strchr(star, '*')) && star < rest; star++) {
        const char *before = star - 1 - (star[-1] == ' ');
        if (!strchr("(,*", *before))
            return false;
    }
    return *rest == ')' && !rest[strspn(rest, ") ")];
}

bool tp_forwards_arguments(const struct tp_call *call)
{
    bool intercepts = tp_equals_any(call->function, INTERCEPTORS);
    if (!call->source || !(intercepts || strchr(call->source, '*')) ||
        strcmp(call->function, "<module>") == 0)
        return false;
    struct lone_call lone = lone_call_in(call->source);
    if (!lone.function)
        return false;
    const char *star = strchr(lone.arguments, '*');
    bool is_method = memchr(lone.function, '.', (size_t)(lone.arguments - lone.function));
    // A subclass unwraps its tensors on the way.
    if (intercepts && (strstr(lone.function, call->function) || (star == lone.arguments && !is_method)))
        return true;
    // torch.zeros(*shape, **options) and model(*inputs) know what they pass.
    bool passes_all =
        star && (tp_starts_with(star, "*args") || (!is_method && star[1] != '*' && strstr(star, "**")));
    return passes_all && are_plain(lone.arguments);
}

static bool calls_module(const struct tp_call *call)
{
    return tp_frame_sign(TP_FRAME_MODULE_CALL, call->file, call->function);
}

bool tp_stands_in_for_forward(const struct tp_call *call, const struct tp_call *callee)
{
    if (!callee || strcmp(callee->function, TP_MODULE_METHOD) != 0)
        return false;
    // A module's own method may call those of its parts.
    if (strcmp(call->function, TP_MODULE_METHOD) == 0 && strstr(call->source, "." TP_MODULE_METHOD "("))
        return false;
    const struct tp_call *caller = call->caller;
    while (caller && tp_forwards_arguments(caller) && !calls_module(caller))
        caller = caller->caller;
    if (!caller || !calls_module(caller))
        return false;
    struct lone_call lone = lone_call_in(call->source);
    return lone.function && are_plain(lone.arguments);
}
