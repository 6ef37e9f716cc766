#include "converters/history/runs.h"

#include "converters/util/map.h"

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

static const char *label_of(const struct tp_summary *file, struct tp_process_summary *process,
                            const char *key)
{
    const char *value = tp_summary_label(&(struct tp_summary){.processes = {&process, !!process}}, key);
    value = value ? value : tp_summary_label(file, key);
    return tp_names_text(file->names, value ? value : "");
}

static struct part part_of(struct tp_stored_summary *file, struct tp_process_summary *process)
{
    uint64_t start_ns = process ? process->wall_ns : file->summary.failures.items[0].wall_ns;
    return (struct part){.file = file,
                         .process = process,
                         .workload = label_of(&file->summary, process, "workload"),
                         .branch = label_of(&file->summary, process, "branch"),
                         .run_id = process ? process->run : NULL,
                         .start_ns = start_ns,
                         .end_ns = start_ns + (process ? process->totals->elapsed_ns : 0)};
}

static int by_size(const void *left, const void *right)
{
    const struct tp_stored_summary *a = left;
    const struct tp_stored_summary *b = right;
    int order = TP_COMPARE(a->summary.processes.count, b->summary.processes.count);
    return order ? order : strcmp(a->path, b->path);
}

// A file is one run. But one that merges smaller files of the history ties their processes together only if
// they share a run id or a job: otherwise an archive of all nights would make one run of them. The parts of
// smaller files must come first.
static void join_within_files(struct part *parts, size_t count)
{
    struct tp_map processes = {0};
    struct tp_map ties = {0};
    for (struct part *part = parts; part < parts + count; part++) {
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
    tp_map_release(&processes);
    tp_map_release(&ties);
}

static int by_run_id(const struct part *a, const struct part *b)
{
    int order = TP_COMPARE((uintptr_t)a->workload, (uintptr_t)b->workload);
    order = order ? order : TP_COMPARE((uintptr_t)a->branch, (uintptr_t)b->branch);
    return order ? order : TP_COMPARE((uintptr_t)a->run_id, (uintptr_t)b->run_id);
}

static int by_run_id_and_start(const void *left, const void *right)
{
    const struct part *a = *(struct part *const *)left;
    const struct part *b = *(struct part *const *)right;
    int order = by_run_id(a, b);
    return order ? order : TP_COMPARE(a->start_ns, b->start_ns);
}

// Nothing stops a script from giving every night the same run id, so the times must overlap too.
static void join_across_files(struct part *parts, size_t count)
{
    TP_ARRAY(struct part *) order = {0};
    for (size_t i = 0; i < count; i++)
        TP_PUSH(order, &parts[i]);
    TP_SORT(order, by_run_id_and_start);
    uint64_t end_ns = 0;
    for (size_t i = 0; i < order.count; i++) {
        struct part *part = order.items[i];
        bool overlaps = i && !by_run_id(order.items[i - 1], part) && part->start_ns <= end_ns;
        if (overlaps)
            join(order.items[i - 1], part);
        end_ns = overlaps ? TP_MAX(end_ns, part->end_ns) : part->end_ns;
    }
    free(order.items);
}

static void add_to_run(struct tp_stored_summaries *runs, struct part *part)
{
    const struct tp_summary *file = &part->file->summary;
    struct part *leader = leader_of(part);
    if (!leader->place) {
        TP_PUSH(runs->list, (struct tp_stored_summary){{.names = file->names}, part->file->path});
        leader->place = runs->list.count;
        leader->named_processes = file->processes.count;
    }
    struct tp_stored_summary *run = &runs->list.items[leader->place - 1];
    if (part->process)
        TP_PUSH(run->summary.processes, part->process);
    for (size_t i = 0; !part->process && i < file->failures.count; i++)
        TP_PUSH(run->summary.failures, file->failures.items[i]);
}

// Renames each run after the largest file that holds nothing else.
static void name_runs(struct tp_stored_summaries *runs, struct part *parts, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct tp_stored_summary *file = parts[first].file;
        struct part *leader = leader_of(&parts[first]);
        bool one_run = true;
        for (; end < count && parts[end].file == file; end++)
            one_run &= leader_of(&parts[end]) == leader;
        if (one_run && file->summary.processes.count > leader->named_processes) {
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every leader has been given a run.
            runs->list.items[leader->place - 1].path = file->path;
            leader->named_processes = file->summary.processes.count;
        }
    }
}

struct tp_stored_summaries tp_gather_runs(struct tp_stored_summaries *files)
{
    TP_SORT(files->list, by_size);
    TP_ARRAY(struct part) parts = {0};
    for (size_t i = 0; i < files->list.count; i++) {
        struct tp_stored_summary *file = &files->list.items[i];
        for (size_t k = 0; k < file->summary.processes.count; k++)
            TP_PUSH(parts, part_of(file, file->summary.processes.items[k]));
        if (file->summary.failures.count)
            TP_PUSH(parts, part_of(file, NULL));
    }
    struct tp_stored_summaries runs = {0};
    if (!parts.count)
        return runs;
    for (size_t i = 0; i < parts.count; i++)
        parts.items[i].leader = &parts.items[i];
    join_within_files(parts.items, parts.count);
    join_across_files(parts.items, parts.count);
    for (size_t i = 0; i < parts.count; i++)
        add_to_run(&runs, &parts.items[i]);
    name_runs(&runs, parts.items, parts.count);
    for (size_t i = 0; i < runs.list.count; i++)
        tp_summary_settle(&runs.list.items[i].summary);
    for (size_t i = 0; i < files->list.count; i++) {
        files->list.items[i].summary.processes.count = 0;
        tp_summary_release(&files->list.items[i].summary);
    }
    free(parts.items);
    return runs;
}

static bool overlaps(const struct tp_process_summary *a, const struct tp_process_summary *b)
{
    return a->wall_ns <= b->wall_ns + b->totals->elapsed_ns &&
           b->wall_ns <= a->wall_ns + a->totals->elapsed_ns;
}

// Whether summary holds the process, or one that ran beside it under the same run id.
static bool holds_run_of(const struct tp_summary *summary, const struct tp_process_summary *process)
{
    for (size_t i = 0; i < summary->processes.count; i++) {
        const struct tp_process_summary *other = summary->processes.items[i];
        if (strcmp(other->header->process, process->header->process) == 0 ||
            (other->run == process->run && overlaps(other, process)))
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
