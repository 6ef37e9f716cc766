#include "converters/collect/facts.h"
#include "converters/knowledge/naming.h"
#include "converters/report/ledger_json.h"
#include "converters/report/view.h"

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    const struct tp_summary *summary = report->summary;
    struct tp_text_table table = {0};
    tp_text_row(&table,
                (const char *[]){"Process", "Count", "Total", "Dropped", "Untimed", "Coverage", NULL});
    for (size_t i = 0; i < TP_MIN(top, summary->processes.count); i++) {
        const struct tp_process_summary *process = summary->processes.items[i];
        struct tp_loss_totals losses = {0};
        tp_loss_totals_add(&losses, process);
        struct tp_activity activity = tp_process_activity(process);
        struct tp_table_row *row = tp_text_row(
            &table,
            (const char *[]){process->header->process, tp_count_figure(activity.runs).text,
                             tp_duration_figure((double)activity.kernel_ns).text,
                             tp_count_figure(losses.dropped).text, tp_count_figure(losses.untimed).text,
                             tp_share_figure(tp_loss_coverage(&losses), 1).text, NULL});
        row->details[0] = tp_sprintf("%s, run %s", process->header->command, process->run);
    }
    tp_page_table(page, &table);
    if (summary->processes.count > top)
        tp_page_line(page, TP_STYLE_FAINT, "%zu more; --top 0 shows all.", summary->processes.count - top);
}

static struct tp_key by_hash(struct tp_names *names, const struct tp_row *row)
{
    struct tp_fact hash = {tp_names_text(names, TP_FACT_HASH), tp_facts_get(row->key.build, TP_FACT_HASH)};
    return (struct tp_key){.kernel = row->key.kernel,
                           .build = tp_names_facts(names, &hash, hash.value != NULL)};
}

static void write_kernels_by_hash(struct tp_json *json, struct tp_names *names,
                                  const struct tp_process_summary *process)
{
    struct tp_table hashes = {0};
    tp_add_rows(&hashes, process, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(build), TP_IN_ANY_STAGE);
    tp_table_regroup(&hashes, names, by_hash);
    tp_table_sort_observed(&hashes);
    tp_json_array(json, "kernels");
    for (size_t i = 0; i < hashes.rows.count; i++) {
        const struct tp_row *row = &hashes.rows.items[i];
        tp_json_object(json, NULL);
        tp_json_string(json, "name", row->key.kernel);
        tp_json_string(json, "hash", row->key.build ? row->key.build->items[0].value : "");
        tp_json_bool(json, "communication", tp_is_communication_kernel(row->key.kernel));
        tp_stats_json(json, &row->stats);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
    tp_table_release(&hashes);
}

static void write_process(struct tp_json *json, const struct tp_report *report,
                          struct tp_process_summary *process)
{
    const Tpagent__Header *header = process->header;
    const Tpagent__Device *gpu =
        process->devices.count ? tp_process_gpu(process, process->devices.items[0].index) : NULL;
    struct tp_activity activity = tp_process_activity(process);
    struct tp_loss_totals losses = {0};
    tp_loss_totals_add(&losses, process);
    tp_json_object(json, NULL);
    tp_identity_json(json, process);
    tp_json_string(json, "job", header->job);
    tp_json_uint(json, "world_size", header->world_size);
    tp_json_string(json, "user", header->user);
    tp_json_string(json, "command", header->command);
    tp_json_object(json, "labels");
    for (size_t i = 0; i < header->n_labels; i++)
        tp_json_string(json, header->labels[i]->key, header->labels[i]->value);
    tp_json_end_object(json);
    tp_json_string(json, "gpu_model", gpu ? gpu->model : "");
    tp_json_string(json, "gpu_uuid", gpu ? gpu->uuid : "");
    tp_json_uint(json, "start_unix_ns", process->wall_ns);
    tp_json_uint(json, "elapsed_ns", process->totals->elapsed_ns);
    tp_json_bool(json, "ended_cleanly", tp_process_ended_cleanly(process));
    tp_counts_json(json, &activity, &losses);
    tp_json_uint(json, "communication_ns", activity.communication_ns);
    tp_busy_json(json, report, activity.busy_ns, activity.idle_ns);
    struct tp_step_profile steps = tp_process_steps(report->summary->names, &process);
    tp_steps_json(json, "steps", &steps);
    tp_step_profile_release(&steps);
    struct tp_member member = tp_measure_member(process);
    tp_json_figure(json, "step_usual_own_ns", member.step_ns > 0 ? member.usual_own_ns : NAN);
    write_kernels_by_hash(json, report->summary->names, process);
    tp_json_end_object(json);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    for (size_t i = 0; i < report->summary->processes.count; i++)
        write_process(json, report, report->summary->processes.items[i]);
}

const struct tp_view tp_view_process = {.text = write_text, .json = write_json};
