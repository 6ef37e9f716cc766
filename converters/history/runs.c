// Each process in each file is a part, and parts are joined into runs as disjoint sets: first those that a
// file ties together, and then those of any files that ran at the same time under one run id.
#include "converters/history/runs.h"

// One file's copy of a process, or all that a file says of failures.
struct part {
    struct tp_stored_summary *file;
    struct tp_process_summary *process;
    // Interned. The labels are empty where they were not given.
    const char *workload;
    const char *branch;
    const char *run_id;
    uint64_t start_ns;
    uint64_t end_ns;
    // Leads, perhaps through other parts, to the one that stands for its run and points at itself.
    struct part *leader;
    // For that one: the run's place in the result plus 1, and the processes in the file that names the run.
    size_t place;
    size_t named_processes;
};

typedef TP_ARRAY(struct part) part_list;

// What ties parts of one file together.
struct tie {
    const void *file;
    const char *workload;
    const char *branch;
    const char *run_id;
    const char *job;
};

static struct part *leader_of(struct part *part)
{
    while (part->leader != part)
        part = part->leader = part->leader->leader;
    return part;
}

static void join(struct part *a, struct part *b)
{
    leader_of(b)->leader = leader_of(a);
}

// Joins part to the first that had this key, and returns whether it is that first one.
static bool join_by(struct tp_map *firsts, const void *key, size_t size, struct part *part)
{
    struct tp_map_entry *first = tp_map_put(firsts, key, size);
    first->value = first->value ? first->value : part;
    join(first->value, part);
    return first->value == part;
}

static uint64_t end_of(const struct tp_process_summary *process)
{
    return process->wall_ns + process->totals->elapsed_ns;
}

// The process's own label, or else its file's.
static const char *label_of(struct tp_names *names, struct tp_process_summary **process, const char *key,
                            const char *otherwise)
{
    const char *value = tp_summary_label(&(struct tp_summary){.processes = {process, process != NULL}}, key);
    value = value ? value : otherwise;
    return tp_names_text(names, value ? value : "");
}

static void add_parts(part_list *parts, struct tp_stored_summary *file)
{
    struct tp_names *names = file->summary.names;
    const char *workload = tp_summary_label(&file->summary, "workload");
    const char *branch = tp_summary_label(&file->summary, "branch");
    TP_EACH(process, file->summary.processes)
        TP_PUSH(*parts, (struct part){file, *process, label_of(names, process, "workload", workload),
                                      label_of(names, process, "branch", branch), (*process)->run,
                                      .start_ns = (*process)->wall_ns, .end_ns = end_of(*process)});
    if (file->summary.failures.count) {
        uint64_t wall_ns = file->summary.failures.items[0].wall_ns;
        TP_PUSH(*parts, (struct part){file, NULL, label_of(names, NULL, "workload", workload),
                                      label_of(names, NULL, "branch", branch), .start_ns = wall_ns,
                                      .end_ns = wall_ns});
    }
}

// A file is one run. But one that merges smaller files of the history ties their processes together only if
// they share a run id or a job: otherwise an archive of all nights would make one run of them. The parts of
// smaller files must come first.
static void join_within_files(part_list *parts)
{
    TP_SCOPED(tp_map) processes = {0};
    TP_SCOPED(tp_map) ties = {0};
    TP_EACH(part, *parts) {
        struct tie file = {.file = part->file, .workload = part->workload, .branch = part->branch};
        const Tpagent__Header *header = part->process ? part->process->header : NULL;
        if (!header && part->file->summary.processes.count)
            join(part - 1, part);
        if (!header)
            continue;
        if (join_by(&processes, header->process, strlen(header->process), part))
            join_by(&ties, &file, sizeof file, part);
        struct tie run = file;
        run.run_id = part->run_id;
        join_by(&ties, &run, sizeof run, part);
        struct tie job = file;
        job.job = tp_names_text(part->file->summary.names, header->job);
        if (job.job[0])
            join_by(&ties, &job, sizeof job, part);
    }
}

// Nothing stops a script from giving every night the same run id, so the times must overlap too.
static void join_across_files(part_list *parts)
{
    TP_FREED TP_ARRAY(struct part *) order = {0};
    TP_EACH(part, *parts)
        TP_PUSH(order, part);
    TP_SORT_BY(part, order, (*part)->start_ns);
    // For each run id, the part that ends last so far.
    TP_SCOPED(tp_map) lasts = {0};
    TP_EACH(next, order) {
        struct part *part = *next;
        struct tie run = {.workload = part->workload, .branch = part->branch, .run_id = part->run_id};
        struct tp_map_entry *entry = tp_map_put(&lasts, &run, sizeof run);
        struct part *last = entry->value;
        if (last && part->start_ns <= last->end_ns)
            join(last, part);
        if (!last || part->end_ns > last->end_ns)
            entry->value = part;
    }
}

// A run is named after the largest file that holds nothing else, or else after its first.
static void add_to_run(tp_stored_summaries *runs, struct part *part, bool is_files_only_run)
{
    const struct tp_summary *file = &part->file->summary;
    struct part *leader = leader_of(part);
    if (!leader->place) {
        TP_APPEND(*runs)->summary.names = file->names;
        leader->place = runs->count;
    }
    struct tp_stored_summary *run = &runs->items[leader->place - 1];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a leader with a place has a run.
    if (!run->path || (is_files_only_run && file->processes.count > leader->named_processes)) {
        run->path = part->file->path;
        leader->named_processes = file->processes.count;
    }
    if (part->process)
        TP_PUSH(run->summary.processes, part->process);
    for (size_t i = 0; !part->process && i < file->failures.count; i++)
        TP_PUSH(run->summary.failures, file->failures.items[i]);
}

tp_stored_summaries tp_gather_runs(tp_stored_summaries *files)
{
    TP_SORT_BY(file, *files, file->summary.processes.count, file->path);
    TP_FREED part_list parts = {0};
    TP_EACH(file, *files)
        add_parts(&parts, file);
    TP_EACH(part, parts)
        part->leader = part;
    join_within_files(&parts);
    join_across_files(&parts);
    tp_stored_summaries runs = {0};
    for (size_t first = 0, end = 0; first < parts.count;) {
        bool one_run = true;
        for (; end < parts.count && parts.items[end].file == parts.items[first].file; end++)
            one_run &= leader_of(&parts.items[end]) == leader_of(&parts.items[first]);
        for (; first < end; first++)
            add_to_run(&runs, &parts.items[first], one_run);
    }
    TP_EACH(run, runs)
        tp_summary_settle(&run->summary);
    TP_EACH(file, *files) {
        file->summary.processes.count = 0;
        tp_summary_release(&file->summary);
    }
    return runs;
}

// Whether summary holds the process, or one that ran beside it under the same run id.
static bool holds_run_of(const struct tp_summary *summary, const struct tp_process_summary *process)
{
    TP_EACH(other, summary->processes) {
        bool overlaps = (*other)->wall_ns <= end_of(process) && process->wall_ns <= end_of(*other);
        if (strcmp((*other)->header->process, process->header->process) == 0 ||
            ((*other)->run == process->run && overlaps))
            return true;
    }
    return false;
}

bool tp_is_same_run(const struct tp_summary *a, const struct tp_summary *b)
{
    if (a->processes.count && b->processes.count)
        return holds_run_of(a, b->processes.items[0]) || holds_run_of(b, a->processes.items[0]);
    return a->processes.count == b->processes.count && a->failures.count && b->failures.count &&
           a->failures.items[0].wall_ns == b->failures.items[0].wall_ns;
}
