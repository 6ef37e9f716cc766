#include "converters/profile/summary.h"

#include "proto/hash.h"

const char *const tp_step_source_names[TP_STEP_SOURCES] = {"none", "launches", "replays",  "optimizer",
                                                           "nvtx", "python",   "framework"};
const char *const tp_transfer_kind_names[TP_TRANSFER_KINDS] = {
    "other_copy", "host_to_device", "device_to_host", "device_to_device", "peer_to_peer", "memset"};

void tp_activity_add(struct tp_activity *activity, const struct tp_activity *other)
{
    activity->runs += other->runs;
    activity->kernel_ns += other->kernel_ns;
    activity->communication_ns += other->communication_ns;
    activity->busy_ns += other->busy_ns;
    activity->idle_ns += other->idle_ns;
    activity->uncertain_ns += other->uncertain_ns;
    activity->no_work_ns += other->no_work_ns;
    for (size_t kind = 0; kind < TP_TRANSFER_KINDS; kind++) {
        activity->transfers[kind].count += other->transfers[kind].count;
        activity->transfers[kind].bytes += other->transfers[kind].bytes;
        activity->transfers[kind].total_ns += other->transfers[kind].total_ns;
    }
}

struct tp_process_summary *tp_process_summary_new(const Tpagent__Header *header,
                                                  const Tpagent__Totals *totals)
{
    struct tp_process_summary *process = tp_alloc(1, sizeof *process);
    *process = (struct tp_process_summary){
        .selection = "", .steps = TPAGENT__STEPS__INIT, .operators = TPAGENT__OPERATORS__INIT};
    process->header = tp_arena_clone(&process->memory, &header->base, NULL);
    process->totals = tp_arena_clone(&process->memory, &totals->base, NULL);
    return process;
}

void tp_process_summary_free(struct tp_process_summary *process)
{
    if (!process)
        return;
    tp_arena_release(&process->memory);
    for (size_t i = 0; i < TP_BREAKDOWNS; i++)
        tp_packed_table_release(&process->tables[i]);
    free(process->devices.items);
    free(process);
}

const Tpagent__Device *tp_header_device(const Tpagent__Header *header, uint32_t index)
{
    TP_EACH_OF(device, header, devices)
        if (device->index == index)
            return device;
    return NULL;
}

const Tpagent__StepKind *tp_process_kind(const struct tp_process_summary *process, const char *name)
{
    TP_EACH_OF(kind, &process->steps, kinds)
        if (name && strcmp(kind->name, name) == 0)
            return kind;
    return NULL;
}

struct tp_activity tp_process_activity(const struct tp_process_summary *process)
{
    struct tp_activity activity = {0};
    TP_EACH(device, process->devices)
        tp_activity_add(&activity, &device->all);
    return activity;
}

void tp_summary_release(struct tp_summary *summary)
{
    TP_EACH(process, summary->processes)
        tp_process_summary_free(*process);
    free(summary->processes.items);
    free(summary->failures.items);
    *summary = (struct tp_summary){.names = summary->names};
}

// `run --labels` follows TPAGENT_LABELS, and must win over it.
static void keep_last_labels(Tpagent__Header *header)
{
    TP_SCOPED(tp_map) last = {0};
    TP_EACH_OF(label, header, labels)
        tp_map_put_text(&last, label->key)->value = label;
    size_t kept = 0;
    TP_EACH_OF(label, header, labels)
        if (tp_map_get_text(&last, label->key) == label)
            header->labels[kept++] = label;
    header->n_labels = kept;
}

// Of the tables up to that one.
static uint64_t figures_hash(const struct tp_process_summary *process, enum tp_breakdown last)
{
    uint64_t hash = 0;
    for (size_t i = 0; i <= last; i++)
        hash = XXH3_64bits_withSeed(process->tables[i].figures, process->tables[i].figures_size, hash);
    return hash;
}

static int order_labels(const Tpagent__Header *a, const Tpagent__Header *b)
{
    int order = TP_COMPARE(b->n_labels, a->n_labels);
    for (size_t i = 0; !order && i < a->n_labels; i++) {
        order = strcmp(a->labels[i]->key, b->labels[i]->key);
        order = order ? order : strcmp(a->labels[i]->value, b->labels[i]->value);
    }
    return order;
}

// Among copies of one process the fullest comes first. The order is total, so the inputs' order cannot
// matter.
static int by_id_and_fullness(const void *left, const void *right)
{
    const struct tp_process_summary *a = *(struct tp_process_summary *const *)left;
    const struct tp_process_summary *b = *(struct tp_process_summary *const *)right;
    int order = strcmp(a->header->process, b->header->process);
    order = order ? order : TP_COMPARE(a->selection[0] != '\0', b->selection[0] != '\0');
    order = order ? order : TP_COMPARE(b->totals->elapsed_ns, a->totals->elapsed_ns);
    order = order ? order : TP_COMPARE(tp_process_activity(b).runs, tp_process_activity(a).runs);
    order = order ? order : TP_COMPARE(b->ended, a->ended);
    order = order ? order : TP_COMPARE(b->segments, a->segments);
    order = order ? order : strcmp(a->selection, b->selection);
    order = order ? order : TP_COMPARE(b->sought_steps, a->sought_steps);
    order = order ? order : order_labels(a->header, b->header);
    return order ? order : TP_COMPARE(figures_hash(a, TP_BREAKDOWNS - 1), figures_hash(b, TP_BREAKDOWNS - 1));
}

static int by_time_and_content(const void *left, const void *right)
{
    const struct tp_failure *a = left;
    const struct tp_failure *b = right;
    int order = TP_COMPARE(a->wall_ns, b->wall_ns);
    order = order ? order : strcmp(a->reason, b->reason);
    return order ? order : tp_facts_order(a->labels, b->labels);
}

static void settle_processes(struct tp_summary *summary)
{
    TP_SORT(summary->processes, by_id_and_fullness);
    struct tp_process_summary **processes = summary->processes.items;
    size_t kept = 1;
    size_t differing = 0;
    for (size_t i = 1; i < summary->processes.count; i++) {
        const struct tp_process_summary *last = processes[kept - 1];
        if (strcmp(last->header->process, processes[i]->header->process) != 0) {
            processes[kept++] = processes[i];
            continue;
        }
        if (figures_hash(last, TP_SPAN_ROWS) != figures_hash(processes[i], TP_SPAN_ROWS) && !differing++)
            tp_warn(
                "process %s was given twice with different figures: kept the later and fuller copy (%" PRIu64
                " runs) and left out the other (%" PRIu64 " runs)",
                last->header->process, tp_process_activity(last).runs,
                tp_process_activity(processes[i]).runs);
        tp_process_summary_free(processes[i]);
    }
    if (differing > 1)
        tp_warn("%zu more differing copies of processes were left out", differing - 1);
    summary->processes.count = kept;
}

static void assign_runs(struct tp_summary *summary)
{
    TP_FREED TP_ARRAY(struct tp_process_summary *) unnamed = {0};
    TP_EACH(process, summary->processes) {
        (*process)->run = tp_names_text(summary->names, (*process)->header->run);
        if (!(*process)->run[0])
            TP_PUSH(unnamed, *process);
    }
    // They are in the order of their ids, which settles a tie.
    TP_SORT_BY(process, unnamed, (*process)->wall_ns);
    const char *run = NULL;
    uint64_t end_ns = 0;
    for (size_t i = 0; i < unnamed.count; i++) {
        struct tp_process_summary *process = unnamed.items[i];
        if (!run || process->wall_ns > end_ns)
            run = tp_names_text(summary->names, process->header->process);
        process->run = run;
        end_ns = TP_MAX(end_ns, process->wall_ns + process->totals->elapsed_ns);
    }
}

void tp_summary_settle(struct tp_summary *summary)
{
    TP_EACH(process, summary->processes)
        keep_last_labels((*process)->header);
    if (summary->processes.count)
        settle_processes(summary);
    assign_runs(summary);
    TP_SORT(summary->failures, by_time_and_content);
    size_t kept = 0;
    TP_EACH(failure, summary->failures)
        if (!kept || by_time_and_content(&summary->failures.items[kept - 1], failure) != 0)
            summary->failures.items[kept++] = *failure;
    summary->failures.count = kept;
}

const char *tp_summary_label(const struct tp_summary *summary, const char *key)
{
    TP_EACH(process, summary->processes) {
        const Tpagent__Header *header = (*process)->header;
        TP_EACH_OF(label, header, labels)
            if (strcmp(label->key, key) == 0)
                return label->value;
    }
    TP_EACH(failure, summary->failures)
        if (tp_facts_get(failure->labels, key))
            return tp_facts_get(failure->labels, key);
    return NULL;
}

size_t tp_summary_run_count(const struct tp_summary *summary)
{
    TP_SCOPED(tp_map) runs = {0};
    TP_EACH(process, summary->processes)
        tp_map_put_text(&runs, (*process)->run);
    return runs.entries.count;
}
