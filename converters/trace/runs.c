#include "converters/trace/opening.h"

#include "converters/util/buffer.h"
#include "converters/util/map.h"

enum {
    LISTED_RUNS = 4,
};

struct member {
    size_t folder;
    struct tp_process *process;
};

// A run, as the members from first up to end.
struct group {
    struct tp_run run;
    const struct member *first;
    const struct member *end;
};

struct chooser {
    const struct tp_selection *selection;
    bool newest_only;
    TP_ARRAY(struct member) chosen;
    // Sets of run ids.
    struct tp_map read;
    struct tp_map skipped;
};

static int64_t start_of(const struct tp_process *process)
{
    return tp_wall_ns(process, process->header->start_ns);
}

static int by_folder_run_start(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = TP_COMPARE(a->folder, b->folder);
    if (!order)
        order = strcmp(a->process->header->run, b->process->header->run);
    if (!order)
        order = TP_COMPARE(start_of(a->process), start_of(b->process));
    return order ? order : strcmp(a->process->header->process, b->process->header->process);
}

// The run that begins at first, among sorted members.
static struct group next_group(const struct member *first, const struct member *end)
{
    const Tpagent__Header *header = first->process->header;
    struct group group = {.first = first, .end = first};
    struct tp_run *run = &group.run;
    run->named = *header->run;
    run->id = run->named ? header->run : header->process;
    run->start_ns = run->end_ns = start_of(first->process);
    run->first_kernel_ns = INT64_MAX;
    for (; group.end < end; group.end++) {
        const struct tp_process *process = group.end->process;
        if (strcmp(process->header->run, header->run) != 0 ||
            (!run->named && start_of(process) > run->end_ns))
            break;
        run->end_ns = TP_MAX(run->end_ns, tp_wall_ns(process, process->last_frame_ns));
        if (process->totals->first_run_ns)
            run->first_kernel_ns =
                TP_MIN(run->first_kernel_ns, tp_wall_ns(process, process->totals->first_run_ns));
    }
    if (run->first_kernel_ns == INT64_MAX)
        run->first_kernel_ns = run->start_ns;
    return group;
}

static void choose_in_folder(struct chooser *chooser, const struct member *first, const struct member *end)
{
    struct group newest = next_group(first, end);
    for (struct group group = newest; group.end < end;) {
        group = next_group(group.end, end);
        if (group.run.start_ns >= newest.run.start_ns)
            newest = group;
    }
    for (struct group group = {.end = first}; group.end < end;) {
        group = next_group(group.end, end);
        bool is_chosen = chooser->newest_only ? group.first == newest.first || first->folder == 0
                                              : tp_selects_run(chooser->selection, group.run.id);
        tp_map_put_text(is_chosen ? &chooser->read : &chooser->skipped, group.run.id);
        for (const struct member *member = group.first; is_chosen && member < group.end; member++)
            TP_PUSH(chooser->chosen, (struct member){.process = member->process});
    }
}

static char *list_ids(const struct tp_map *ids)
{
    struct tp_buffer list = {0};
    for (size_t i = 0; i < ids->entries.count && i < LISTED_RUNS; i++)
        tp_buffer_printf(&list, "%s%s", i ? ", " : "", ids->entries.items[i].key);
    if (ids->entries.count > LISTED_RUNS)
        tp_buffer_printf(&list, " and %zu more", ids->entries.count - LISTED_RUNS);
    return tp_buffer_take(&list);
}

static void say_what_was_skipped(const struct chooser *chooser)
{
    size_t count = chooser->skipped.entries.count;
    if (!chooser->newest_only || !count)
        return;
    char *read = list_ids(&chooser->read);
    char *skipped = list_ids(&chooser->skipped);
    tp_note("reading the newest run (%s); skipped %zu older run%s (%s); choose with --run ID|all", read,
            count, tp_plural(count), skipped);
    free(read);
    free(skipped);
}

// Groups the chosen processes afresh, because one run may span many folders.
static void make_runs(struct tp_trace *trace, struct chooser *chooser)
{
    TP_SORT(chooser->chosen, by_folder_run_start);
    for (size_t at = 0; at < chooser->chosen.count;) {
        const struct member *members = chooser->chosen.items;
        struct group group = next_group(members + at, members + chooser->chosen.count);
        struct tp_run *run = tp_arena_copy(&trace->memory, &group.run, sizeof *run);
        run->id = tp_arena_strdup(&trace->memory, run->id);
        TP_PUSH(trace->runs, run);
        for (; members + at < group.end; at++)
            members[at].process->run = run;
    }
}

void tp_choose_runs(const struct tp_opening *opening)
{
    struct tp_trace *trace = opening->trace;
    TP_ARRAY(struct member) members = {0};
    TP_EACH(input, opening->files)
        if (input->segment.process)
            TP_PUSH(members, (struct member){input->folder, input->segment.process});
    TP_SORT(members, by_folder_run_start);
    bool is_asked = trace->selection.runs.texts.count || opening->flags & TP_TRACE_EVERY_RUN;
    struct chooser chooser = {.selection = &trace->selection, .newest_only = !is_asked};
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count && members.items[end].folder == members.items[first].folder)
            end++;
        choose_in_folder(&chooser, members.items + first, members.items + end);
    }
    say_what_was_skipped(&chooser);
    make_runs(trace, &chooser);
    free(members.items);
    free(chooser.chosen.items);
    tp_map_release(&chooser.read);
    tp_map_release(&chooser.skipped);
}
