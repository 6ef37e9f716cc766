#include "converters/steps/backward_caller.h"

#include "common/text.h"
#include "converters/knowledge/naming.h"
#include "converters/trace/stacks.h"

void tp_backward_search_note(struct tp_backward_search *search, const struct tp_host_sample *sample)
{
    const struct tp_stack *stack = sample->stack;
    if (search->has_several || !stack || stack == search->last || !stack->depth ||
        strcmp(stack->locations[stack->depth - 1]->facts->function, TP_BACKWARD_FUNCTION) != 0)
        return;
    search->last = stack;
    search->names = search->names ? search->names : tp_names_new();
    const struct tp_call *path = tp_user_path(search->names, tp_describe_stack(search->names, stack, NULL));
    search->has_several = search->path && search->path != path;
    search->path = path;
}

static const struct tp_call *copy_path(struct tp_arena *arena, const struct tp_call *call)
{
    if (!call)
        return NULL;
    struct tp_call *copy = tp_arena_copy(arena, call, sizeof *call);
    copy->caller = copy_path(arena, call->caller);
    copy->function = tp_arena_strdup(arena, call->function);
    copy->file = tp_arena_strdup(arena, call->file);
    copy->source = tp_arena_strdup(arena, call->source);
    return copy;
}

const struct tp_call *tp_backward_search_result(const struct tp_backward_search *search,
                                                struct tp_arena *arena)
{
    return search->has_several ? NULL : copy_path(arena, search->path);
}

void tp_backward_search_release(struct tp_backward_search *search)
{
    tp_names_free(search->names);
}

bool tp_is_backward_site(const struct tp_site *site)
{
    if (!site || (site->python_stack && site->python_stack->depth))
        return false;
    for (size_t i = 0; site->native_stack && i < site->native_stack->depth; i++) {
        const char *symbol = site->native_stack->locations[i]->facts->function;
        if (tp_starts_with(symbol, "_ZN5torch8autograd") && strstr(symbol, "Engine11thread_"))
            return true;
    }
    return false;
}
