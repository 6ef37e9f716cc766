#include "converters/trace/segment_reader.h"

// Threads may launch within the same nanosecond.
static int order_of(const struct tp_last_launch *listed, const struct tp_launch *launch)
{
    return listed->time_ns != launch->time_ns ? TP_COMPARE(listed->time_ns, launch->time_ns)
                                              : TP_COMPARE(listed->correlation, launch->correlation);
}

void tp_last_launches_offer(struct tp_process *process, const struct tp_launch *launch, bool finished)
{
    struct tp_last_launch *list = process->last_launches;
    size_t at = process->last_launch_count;
    while (at && order_of(&list[at - 1], launch) > 0)
        at--;
    // A carried launch is in two segments.
    if (at && order_of(&list[at - 1], launch) == 0) {
        list[at - 1].finished |= finished;
        return;
    }
    if (process->last_launch_count < TP_LAST_LAUNCHES)
        memmove(list + at + 1, list + at, (process->last_launch_count++ - at) * sizeof *list);
    else if (at)
        memmove(list, list + 1, --at * sizeof *list);
    else
        return;
    const struct tp_site *site = launch->site;
    const char *symbol = site && site->kernel ? site->kernel->facts->name : "(unknown kernel)";
    list[at] = (struct tp_last_launch){
        .name = launch->kind == TP_LAUNCH_OF_GRAPH ? NULL : symbol,
        .time_ns = launch->time_ns,
        .correlation = launch->correlation,
        .finished = finished,
        .python_stack = site ? site->python_stack : NULL,
        .native_stack = site ? site->native_stack : NULL,
        .borrowed = true,
    };
}

static struct tp_stack *copy_stack(struct tp_arena *memory, const struct tp_stack *stack)
{
    if (!stack)
        return NULL;
    struct tp_stack *copy = tp_arena_alloc(memory, sizeof *copy);
    copy->facts = tp_arena_clone(memory, &stack->facts->base, NULL);
    copy->depth = stack->depth;
    copy->locations = tp_arena_alloc(memory, stack->depth * sizeof(struct tp_location *));
    // Recursion repeats a location, and one copy of it is enough.
    TP_SCOPED(tp_map) clones = {0};
    for (size_t i = 0; i < stack->depth; i++) {
        struct tp_map_entry *clone = tp_map_put(&clones, (const void *)&stack->locations[i], sizeof(void *));
        if (!clone->value)
            clone->value = tp_arena_clone(memory, &stack->locations[i]->facts->base, NULL);
        copy->locations[i] =
            tp_arena_copy(memory, &(struct tp_location){.facts = clone->value}, sizeof(struct tp_location));
    }
    return copy;
}

void tp_last_launches_keep(struct tp_process *process)
{
    struct tp_arena *memory = &process->memory;
    TP_EACH_IN(launch, process->last_launches, process->last_launch_count) {
        if (!launch->borrowed)
            continue;
        TP_FREED char *name = launch->name ? tp_demangle(launch->name) : NULL;
        launch->name = name ? tp_arena_strdup(memory, name) : NULL;
        launch->python_stack = copy_stack(memory, launch->python_stack);
        launch->native_stack = copy_stack(memory, launch->native_stack);
        launch->borrowed = false;
    }
}
