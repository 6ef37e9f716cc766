#include "converters/trace/stacks.h"

#include "converters/util/demangle.h"
#include "converters/util/memory.h"

const struct tp_call *tp_describe_stack(struct tp_names *names, const struct tp_stack *python,
                                        const struct tp_stack *native)
{
    const struct tp_stack *stack = python && python->depth ? python : native;
    const struct tp_call *call = NULL;
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const Tpagent__Location *location = stack->locations[i]->facts;
        char *function = stack == python ? tp_strdup(location->function) : tp_demangle(location->function);
        struct tp_call frame = {.caller = call,
                                .function = tp_names_text(names, function),
                                .file = tp_names_text(names, location->file),
                                .line = location->line};
        tp_set_source(names, &frame, location->source);
        call = tp_names_call(names, frame);
        free(function);
    }
    return call;
}
