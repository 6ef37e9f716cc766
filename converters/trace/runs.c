// A run is the processes that have one run id, or that have none and whose lifetimes overlap. Runs are chosen
// folder by folder, and the chosen processes are then grouped afresh, because one run may span many folders.
#include "converters/trace/opening.h"

enum {
    LISTED_RUNS = 4,
};

struct member {
    size_t folder;
    struct tp_process *process;
};

// A run within one folder, as the members from first up to end.
struct group {
    struct tp_run run;
    const struct member *first;
    const struct member *end;
};

typedef TP_ARRAY(struct member) member_list;
typedef TP_ARRAY(struct group) group_list;

static int64_t start_of(const struct tp_process *process)
{
    return tp_wall_ns(process, process->header->start_ns);
}

// The run that begins at first, among sorted members.
static struct group next_group(const struct member *first, const struct member *end)
{
    const Tpagent__Header *header = first->process->header;
    struct tp_run run = {.id = *header->run ? header->run : header->process};
    run.start_ns = run.end_ns = start_of(first->process);
    run.first_kernel_ns = INT64_MAX;
    const struct member *member = first;
    for (; member < end && member->folder == first->folder; member++) {
        const struct tp_process *process = member->process;
        if (strcmp(process->header->run, header->run) != 0 ||
            (!*header->run && start_of(process) > run.end_ns))
            break;
        run.end_ns = TP_MAX(run.end_ns, tp_wall_ns(process, process->last_frame_ns));
        if (process->totals->first_run_ns)
            run.first_kernel_ns =
                TP_MIN(run.first_kernel_ns, tp_wall_ns(process, process->totals->first_run_ns));
    }
    if (run.first_kernel_ns == INT64_MAX)
        run.first_kernel_ns = run.start_ns;
    return (struct group){run, first, member};
}

static group_list group_into_runs(member_list members)
{
    TP_SORT_BY(member, members, start_of(member->process), member->process->header->process);
    TP_SORT_BY(member, members, member->folder, member->process->header->run);
    group_list groups = {0};
    for (size_t at = 0; at < members.count; at = (size_t)(groups.items[groups.count - 1].end - members.items))
        TP_PUSH(groups, next_group(members.items + at, members.items + members.count));
    return groups;
}

static const char *list_ids(const struct tp_map *ids)
{
    struct tp_buffer list = {0};
    for (size_t i = 0; i < ids->entries.count && i < LISTED_RUNS; i++)
        tp_buffer_printf(&list, "%s%s", i ? ", " : "", ids->entries.items[i].key);
    if (ids->entries.count > LISTED_RUNS)
        tp_buffer_printf(&list, " and %zu more", ids->entries.count - LISTED_RUNS);
    return tp_buffer_temporary(&list);
}

// The members of the chosen runs, without their folders.
static member_list choose(const struct tp_opening *opening, group_list groups)
{
    const struct tp_selection *selection = &opening->trace->selection;
    bool newest_only = !selection->runs.texts.count && !(opening->flags & TP_TRACE_EVERY_RUN);
    TP_FREED const struct group **newest = tp_alloc(opening->folder_count + 1, sizeof(void *));
    TP_EACH(group, groups)
        if (!newest[group->first->folder] ||
            group->run.start_ns >= newest[group->first->folder]->run.start_ns)
            newest[group->first->folder] = group;

    member_list chosen = {0};
    TP_SCOPED(tp_map) read = {0}, skipped = {0};
    TP_EACH(group, groups) {
        size_t folder = group->first->folder;
        const char *job = group->first->process->header->job;
        bool is_of_job = opening->flags & TP_TRACE_WHOLE_JOB && *job &&
                         strcmp(job, newest[folder]->first->process->header->job) == 0;
        bool is_chosen = newest_only ? group == newest[folder] || !folder || is_of_job
                                     : tp_selects_run(selection, group->run.id);
        tp_map_put_text(is_chosen ? &read : &skipped, group->run.id);
        for (const struct member *member = group->first; is_chosen && member < group->end; member++)
            TP_PUSH(chosen, (struct member){.process = member->process});
    }
    if (newest_only && skipped.entries.count)
        tp_note("reading the newest run (%s); skipped %zu older run%s (%s); choose with --run ID|all",
                list_ids(&read), skipped.entries.count, tp_plural(skipped.entries.count), list_ids(&skipped));
    return chosen;
}

void tp_choose_runs(const struct tp_opening *opening)
{
    struct tp_trace *trace = opening->trace;
    TP_FREED member_list members = {0};
    TP_EACH(input, opening->files)
        if (input->segment.process)
            TP_PUSH(members, (struct member){input->folder, input->segment.process});
    TP_FREED group_list in_folders = group_into_runs(members);
    TP_FREED member_list chosen = choose(opening, in_folders);
    TP_FREED group_list groups = group_into_runs(chosen);
    TP_EACH(group, groups) {
        struct tp_run *run = tp_arena_copy(&trace->memory, &group->run, sizeof *run);
        run->id = tp_arena_strdup(&trace->memory, run->id);
        TP_PUSH(trace->runs, run);
        for (const struct member *member = group->first; member < group->end; member++)
            member->process->run = run;
    }
}
