// By process. Its JSON is for loading into a database.
#include "converters/findings/job_text.h"
#include "converters/profile/fact_names.h"
#include "converters/report/view.h"

static struct tp_key by_hash(struct tp_names *names, const struct tp_row *row)
{
    struct tp_fact hash = {tp_names_text(names, TP_FACT_HASH), tp_facts_get(row->key.build, TP_FACT_HASH)};
    return (struct tp_key){.kernel = row->key.kernel,
                           .build = tp_names_facts(names, &hash, hash.value != NULL)};
}

static void kernels_json(struct tp_json *json, struct tp_names *names,
                         const struct tp_process_summary *process)
{
    TP_SCOPED(tp_table) hashes = {0};
    tp_add_rows(&hashes, process, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(build), TP_IN_ANY_STAGE);
    tp_table_regroup(&hashes, names, by_hash);
    tp_table_sort_observed(&hashes);
    TP_JSON_ARRAY(json, "kernels")
        TP_EACH(row, hashes.rows)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "name", row->key.kernel);
                tp_json_string(json, "hash", row->key.build ? row->key.build->items[0].value : "");
                tp_json_bool(json, "communication", tp_is_communication_kernel(row->key.kernel));
                tp_stats_json(json, &row->stats);
            }
}

static void causes_json(struct tp_json *json, const struct tp_tail_profile *tail,
                        const struct tp_process_summary *process)
{
    TP_SCOPED(tp_table) rows = tp_job_rows_of(tail, process);
    tp_table_sort(&rows);
    TP_JSON_ARRAY(json, "causes")
        TP_EACH(row, rows.rows) {
            const struct tp_call *line = tp_user_call(tp_cause_stack(&row->key));
            if (row->sum.ns < 1)
                continue;
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "part", tp_part_names[row->key.part]);
                tp_json_string(json, "cause", tp_job_cause_title(&row->key));
                tp_json_string(json, "line", line ? tp_line_text(line) : NULL);
                tp_json_bool(json, "recorded", !tp_has_activity(&row->key, TP_NOT_RECORDED));
                tp_json_bool(json, "estimated", tp_is_estimate(&row->key));
                tp_json_uint(json, "count", tp_whole(row->sum.count));
                tp_json_uint(json, "ns", tp_whole(row->sum.ns));
            }
        }
}

static void life_json(struct tp_json *json, const struct tp_tail_profile *tail,
                      const struct tp_process_summary *process)
{
    const Tpagent__Header *header = process->header;
    TP_JSON_OBJECT_IF(json, "life", process->milestones) {
        tp_json_uint(json, "before_cuda_ns", header->age_ns);
        tp_json_uint(json, "after_cuda_ns", process->milestones->end_ns);
        // A rank holds a GPU before it has run anything there.
        tp_json_uint(json, "gpus", TP_MAX(process->devices.count, (size_t)(header->rank >= 0)));
        tp_json_bool(json, "has_steps", process->steps.steady > 0);
        tp_json_bool(json, "failed", tp_process_failed(process));
        tp_json_uint(json, "restarts", header->restarts);
        causes_json(json, tail, process);
    }
}

static void describe_process(struct tp_sheet *sheet, const struct tp_report *report,
                             const struct tp_tail_profile *tail, struct tp_process_summary *process)
{
    const Tpagent__Header *header = process->header;
    struct tp_activity activity = tp_process_activity(process);
    struct tp_summary alone = tp_summary_of(report->summary->names, &process);
    struct tp_loss_totals losses = tp_summary_losses(&alone);
    tp_sheet_text(sheet, "Process", NULL, header->process);
    tp_coverage_cells(sheet, &activity, &losses);
    sheet->row.details[0] = tp_text("%s, run %s", header->command, process->run);
    struct tp_json *json = sheet->json;
    if (!json)
        return;

    const Tpagent__Device *gpu =
        process->devices.count ? tp_header_device(process->header, process->devices.items[0].index) : NULL;
    tp_identity_json(json, process);
    tp_json_string(json, "job", header->job);
    tp_json_uint(json, "world_size", header->world_size);
    tp_json_string(json, "user", header->user);
    tp_json_string(json, "command", header->command);
    TP_JSON_OBJECT(json, "labels")
        TP_EACH_OF(label, header, labels)
            tp_json_string(json, label->key, label->value);
    tp_json_string(json, "gpu_model", gpu ? gpu->model : "");
    tp_json_string(json, "gpu_uuid", gpu ? gpu->uuid : "");
    tp_json_uint(json, "start_unix_ns", process->wall_ns);
    tp_json_uint(json, "elapsed_ns", process->totals->elapsed_ns);
    tp_json_bool(json, "ended_cleanly", tp_process_ended_cleanly(process));
    tp_json_uint(json, "communication_ns", activity.communication_ns);
    tp_busy_cells(sheet, report, &activity);
    TP_SCOPED(tp_step_profile) steps = tp_process_steps(report->summary->names, &process);
    TP_SCOPED(tp_kind_profiles) kinds = tp_summary_kinds(&alone, &steps);
    tp_steps_json(json, &steps, &kinds);
    struct tp_member member = tp_measure_member(process);
    tp_json_figure(json, "step_usual_own_ns", member.step_ns > 0 ? member.usual_own_ns : NAN);
    life_json(json, tail, process);
    kernels_json(json, report->summary->names, process);
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    // The report has none if one of its processes is from before jobs had parts.
    TP_SCOPED(tp_tail_profile) tail = tp_summary_tail(report->summary);
    TP_EACH(process, report->summary->processes)
        if (tp_sheet_top_row(sheet, 0))
            describe_process(sheet, report, &tail, *process);
    if (tp_sheet_needs_headings(sheet))
        describe_process(sheet, report, &tail, &tp_blank_process);
    if (sheet->hidden)
        sheet->notes[0] = tp_text("%zu more; --top 0 shows all.", sheet->hidden);
}

const struct tp_view tp_view_process = {.describe = describe};
