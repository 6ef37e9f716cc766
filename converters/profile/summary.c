#include "converters/profile/summary.h"

#include "common/label_list.h"
#include "converters/trace/contents.h"
#include "converters/util/diag.h"
#include "converters/util/map.h"
#include "proto/hash.h"

#include <stdlib.h>
#include <string.h>

void tp_activity_add(struct tp_activity *activity, const struct tp_activity *other)
{
    activity->runs += other->runs;
    activity->kernel_ns += other->kernel_ns;
    activity->communication_ns += other->communication_ns;
    activity->busy_ns += other->busy_ns;
    activity->idle_ns += other->idle_ns;
    activity->uncertain_ns += other->uncertain_ns;
    for (size_t kind = 0; kind < TP_TRANSFER_KINDS; kind++) {
        activity->transfers[kind].count += other->transfers[kind].count;
        activity->transfers[kind].bytes += other->transfers[kind].bytes;
        activity->transfers[kind].total_ns += other->transfers[kind].total_ns;
    }
}

void tp_process_summary_free(struct tp_process_summary *process)
{
    if (!process)
        return;
    if (process->header)
        tpagent__header__free_unpacked(process->header, NULL);
    if (process->totals)
        tpagent__totals__free_unpacked(process->totals, NULL);
    if (process->job)
        tpagent__job_part__free_unpacked(process->job, NULL);
    for (size_t table = 0; table < TP_TABLES; table++) {
        free(process->tables[table].items);
        free(process->tables[table].figures);
    }
    tp_process_steps_release(&process->steps);
    tp_operators_release(&process->operators);
    free(process->devices);
    free(process->errors);
    free(process);
}

bool tp_process_is_sampled(const struct tp_process_summary *process)
{
    return tp_has_windows(process->header);
}

const Tpagent__Device *tp_process_gpu(const struct tp_process_summary *process, uint32_t index)
{
    for (size_t i = 0; i < process->header->n_devices; i++)
        if (process->header->devices[i]->index == index)
            return process->header->devices[i];
    return NULL;
}

void tp_process_row_stats(const struct tp_process_summary *process, enum tp_table table,
                          const struct tp_row *row, struct tp_stats *stats)
{
    // Figures are checked when a file is read, so this cannot fail.
    const struct tp_rows *rows = &process->tables[table];
    tp_stats_unpack(stats, tp_process_is_sampled(process), rows->figures + row->offset,
                    rows->figures + rows->figures_size);
}

struct tp_activity tp_process_activity(const struct tp_process_summary *process)
{
    struct tp_activity activity = {0};
    for (size_t i = 0; i < process->device_count; i++)
        tp_activity_add(&activity, &process->devices[i].all);
    return activity;
}

void tp_summary_release(struct tp_summary *summary)
{
    for (size_t i = 0; i < summary->process_count; i++)
        tp_process_summary_free(summary->processes[i]);
    free(summary->processes);
    free(summary->failures);
    *summary = (struct tp_summary){.names = summary->names};
}

// `run --labels` follows TPAGENT_LABELS, and must win over it.
static void keep_last_labels(Tpagent__Header *header)
{
    struct tp_map last = {0};
    for (size_t i = 0; i < header->n_labels; i++) {
        // Earlier releases stored keys as they were typed.
        tp_respell_label_key(header->labels[i]->key);
        tp_map_put_text(&last, header->labels[i]->key)->value = header->labels[i];
    }
    size_t kept = 0;
    for (size_t i = 0; i < header->n_labels; i++) {
        if (tp_map_get_text(&last, header->labels[i]->key) == header->labels[i])
            header->labels[kept++] = header->labels[i];
        else
            protobuf_c_message_free_unpacked(&header->labels[i]->base, NULL);
    }
    header->n_labels = kept;
    tp_map_free(&last, NULL);
}

void tp_summary_add_process(struct tp_summary *summary, struct tp_process_summary *process)
{
    summary->processes =
        tp_grow(summary->processes, &summary->process_capacity, summary->process_count + 1, sizeof(void *));
    summary->processes[summary->process_count++] = process;
}

void tp_summary_add_failure(struct tp_summary *summary, struct tp_failure failure)
{
    summary->failures = tp_grow(summary->failures, &summary->failure_capacity, summary->failure_count + 1,
                                sizeof *summary->failures);
    summary->failures[summary->failure_count++] = failure;
}

void tp_summary_move(struct tp_summary *summary, struct tp_summary *other)
{
    for (size_t i = 0; i < other->process_count; i++)
        tp_summary_add_process(summary, other->processes[i]);
    for (size_t i = 0; i < other->failure_count; i++)
        tp_summary_add_failure(summary, other->failures[i]);
    other->process_count = 0;
    tp_summary_release(other);
}

static uint64_t figures_hash(const struct tp_process_summary *process)
{
    uint64_t hash = 0;
    for (size_t table = 0; table < TP_TABLES; table++)
        hash =
            XXH3_64bits_withSeed(process->tables[table].figures, process->tables[table].figures_size, hash);
    return hash;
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
    return order ? order : TP_COMPARE(figures_hash(a), figures_hash(b));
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
    struct tp_process_summary **processes = summary->processes;
    qsort(processes, summary->process_count, sizeof(struct tp_process_summary *), by_id_and_fullness);
    size_t kept = 1;
    size_t differing = 0;
    for (size_t i = 1; i < summary->process_count; i++) {
        const struct tp_process_summary *last = processes[kept - 1];
        if (strcmp(last->header->process, processes[i]->header->process) != 0) {
            processes[kept++] = processes[i];
            continue;
        }
        if (figures_hash(last) != figures_hash(processes[i]) && !differing++)
            tp_warn(
                "process %s was given twice with different figures: kept the later and fuller copy (%" PRIu64
                " runs) and left out the other (%" PRIu64 " runs)",
                last->header->process, tp_process_activity(last).runs,
                tp_process_activity(processes[i]).runs);
        tp_process_summary_free(processes[i]);
    }
    if (differing > 1)
        tp_warn("%zu more differing copies of processes were left out", differing - 1);
    summary->process_count = kept;
}

static int by_start(const void *left, const void *right)
{
    const struct tp_process_summary *a = *(struct tp_process_summary *const *)left;
    const struct tp_process_summary *b = *(struct tp_process_summary *const *)right;
    return a->wall_ns != b->wall_ns ? TP_COMPARE(a->wall_ns, b->wall_ns)
                                    : strcmp(a->header->process, b->header->process);
}

static void assign_runs(struct tp_summary *summary)
{
    TP_ARRAY(struct tp_process_summary *) unnamed = {0};
    for (size_t i = 0; i < summary->process_count; i++) {
        struct tp_process_summary *process = summary->processes[i];
        process->run = tp_names_text(summary->names, process->header->run);
        if (!process->run[0])
            TP_PUSH(unnamed, process);
    }
    TP_SORT(unnamed, by_start);
    const char *run = NULL;
    uint64_t end_ns = 0;
    for (size_t i = 0; i < unnamed.count; i++) {
        struct tp_process_summary *process = unnamed.items[i];
        if (!run || process->wall_ns > end_ns)
            run = tp_names_text(summary->names, process->header->process);
        process->run = run;
        end_ns = TP_MAX(end_ns, process->wall_ns + process->totals->elapsed_ns);
    }
    free(unnamed.items);
}

void tp_summary_settle(struct tp_summary *summary)
{
    for (size_t i = 0; i < summary->process_count; i++)
        keep_last_labels(summary->processes[i]->header);
    if (summary->process_count)
        settle_processes(summary);
    assign_runs(summary);
    if (!summary->failure_count)
        return;
    qsort(summary->failures, summary->failure_count, sizeof *summary->failures, by_time_and_content);
    size_t kept = 1;
    for (size_t i = 1; i < summary->failure_count; i++)
        if (by_time_and_content(&summary->failures[kept - 1], &summary->failures[i]) != 0)
            summary->failures[kept++] = summary->failures[i];
    summary->failure_count = kept;
}

const char *tp_summary_label(const struct tp_summary *summary, const char *key)
{
    for (size_t i = 0; i < summary->process_count; i++) {
        const Tpagent__Header *header = summary->processes[i]->header;
        for (size_t k = 0; k < header->n_labels; k++)
            if (strcmp(header->labels[k]->key, key) == 0)
                return header->labels[k]->value;
    }
    const char *value = NULL;
    for (size_t i = 0; !value && i < summary->failure_count; i++)
        value = tp_facts_get(summary->failures[i].labels, key);
    return value;
}

size_t tp_summary_run_count(const struct tp_summary *summary)
{
    struct tp_map runs = {0};
    size_t count = 0;
    for (size_t i = 0; i < summary->process_count; i++)
        count += tp_map_add(&runs, summary->processes[i]->run, strlen(summary->processes[i]->run));
    tp_map_free(&runs, NULL);
    return count;
}
