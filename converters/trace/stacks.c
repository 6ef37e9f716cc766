#include "converters/trace/stacks.h"

#include "converters/knowledge/activities.h"

const struct tp_call *tp_describe_stack(struct tp_names *names, const struct tp_stack *python,
                                        const struct tp_stack *native)
{
    const struct tp_stack *stack = python && python->depth ? python : native;
    const struct tp_call *call = NULL;
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const Tpagent__Location *location = stack->locations[i]->facts;
        TP_FREED char *function =
            stack == python ? tp_strdup(location->function) : tp_demangle(location->function);
        struct tp_call frame = {.caller = call,
                                .function = tp_names_text(names, function),
                                .file = tp_names_text(names, location->file),
                                .line = location->line};
        tp_set_source(names, &frame, location->source);
        call = tp_names_call(names, frame);
    }
    return call;
}

// The most telling among those of all frames, or NULL.
static const struct tp_frame_sign *find_sign(enum tp_frame_role role, const struct tp_stack *stack)
{
    const struct tp_frame_sign *best = NULL;
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const struct tp_frame_sign *sign = tp_location_sign(role, stack->locations[i]);
        if (sign && (!best || sign < best))
            best = sign;
    }
    return best;
}

const char *tp_compiler_of(const struct tp_stack *python)
{
    const struct tp_frame_sign *sign = find_sign(TP_FRAME_COMPILER, python);
    return sign ? sign->phrase : NULL;
}

const char *tp_loader_of(const struct tp_module *module)
{
    const struct tp_frame_sign *sign = find_sign(TP_FRAME_COMPILER, module->python_stack);
    if (!sign && module->facts->triton)
        return TP_TRITON_COMPILING;
    sign = sign ? sign : find_sign(TP_FRAME_LOADER, module->native_stack);
    return sign ? sign->phrase : NULL;
}

bool tp_is_backward_site(const struct tp_site *site)
{
    return site && !(site->python_stack && site->python_stack->depth) &&
           find_sign(TP_FRAME_BACKWARD_THREAD, site->native_stack);
}
