#include "converters/trace/last_launches.h"

#include "converters/util/demangle.h"

#include <pthread.h>

bool tp_needs_last_launches(const struct tp_segment *segment)
{
    const struct tp_process *process = segment->process;
    // The last segment may have only just begun.
    bool is_late = (size_t)(segment - process->segments.items) + 2 >= process->segments.count;
    return is_late && !segment->joined && (!process->end || *process->totals->device_fault);
}

void tp_latest_offer(struct tp_latest *latest, const struct tp_open_launch *launch)
{
    struct tp_open_launch *launches = latest->launches;
    if (latest->count == TP_LAST_LAUNCHES) {
        if (launch->launch.time_ns < launches[0].launch.time_ns)
            return;
        memmove(launches, launches + 1, --latest->count * sizeof *launches);
    }
    size_t at = latest->count++;
    for (; at && launches[at - 1].launch.time_ns > launch->launch.time_ns; at--)
        launches[at] = launches[at - 1];
    launches[at] = *launch;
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
    for (size_t i = 0; i < stack->depth; i++) {
        for (size_t earlier = 0; earlier < i && !copy->locations[i]; earlier++)
            if (stack->locations[earlier] == stack->locations[i])
                copy->locations[i] = copy->locations[earlier];
        if (copy->locations[i])
            continue;
        copy->locations[i] = tp_arena_alloc(memory, sizeof(struct tp_location));
        copy->locations[i]->facts = tp_arena_clone(memory, &stack->locations[i]->facts->base, NULL);
    }
    return copy;
}

static struct tp_last_launch copy_launch(struct tp_arena *memory, const struct tp_open_launch *open)
{
    const struct tp_site *site = open->launch.site;
    struct tp_last_launch copy = {.time_ns = open->launch.time_ns, .finished = open->has_timed_run};
    if (open->launch.range)
        copy.range = tp_arena_strdup(memory, open->launch.range->facts->text);
    if (open->launch.kind != TP_LAUNCH_OF_GRAPH) {
        char *name = tp_demangle(site && site->kernel ? site->kernel->facts->name : "(unknown kernel)");
        copy.name = tp_arena_strdup(memory, name);
        free(name);
    }
    copy.python_stack = copy_stack(memory, site ? site->python_stack : NULL);
    copy.native_stack = copy_stack(memory, site ? site->native_stack : NULL);
    return copy;
}

static void keep_launch(struct tp_process *process, const struct tp_open_launch *open)
{
    struct tp_last_launch *kept = process->last_launches;
    uint64_t time_ns = open->launch.time_ns;
    // A carried launch is in two segments.
    for (size_t i = 0; i < process->last_launch_count; i++) {
        if (kept[i].time_ns == time_ns) {
            kept[i].finished |= open->has_timed_run;
            return;
        }
    }
    if (process->last_launch_count == TP_LAST_LAUNCHES) {
        if (time_ns < kept[0].time_ns)
            return;
        memmove(kept, kept + 1, --process->last_launch_count * sizeof *kept);
    }
    size_t at = process->last_launch_count++;
    for (; at && kept[at - 1].time_ns > time_ns; at--)
        kept[at] = kept[at - 1];
    kept[at] = copy_launch(&process->memory, open);
}

void tp_latest_keep(const struct tp_latest *latest, struct tp_process *process)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < latest->count; i++)
        keep_launch(process, &latest->launches[i]);
    pthread_mutex_unlock(&lock);
}
