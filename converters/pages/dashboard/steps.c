#include "converters/pages/dashboard/steps.h"

#include "converters/findings/cause_text.h"
#include "converters/findings/explain.h"
#include "converters/knowledge/naming.h"

#include <math.h>

enum {
    SHOWN_CHARGES = 8,
};

static void write_entries_by_run(struct tp_json *json, const struct tp_workload *workload)
{
    tp_json_object(json, "entries");
    for (enum tp_entry entry = 0; entry <= TP_ENTRY_IDLE; entry++) {
        tp_json_array(json, tp_entry_names[entry]);
        for (const struct tp_workload_run *run = workload->runs; run < workload->runs + workload->run_count;
             run++) {
            bool known = !run->problem && run->steps.profile.has_steps && run->steps.profile.has_ledger;
            tp_write_figure(json, NULL, known ? tp_entry_ns(run, entry) : NAN);
        }
        tp_json_end_array(json);
    }
    tp_json_end_object(json);
}

static void write_charges(struct tp_workload_writer *writer)
{
    const struct tp_run_steps *steps = &writer->workload->runs[writer->newest].steps;
    size_t count = steps->profile.has_steps ? steps->profile.costs.rows.count : 0;
    struct tp_json *json = writer->json;
    tp_json_array(json, "charges");
    for (size_t i = 0; i < TP_MIN(count, (size_t)SHOWN_CHARGES); i++) {
        const struct tp_row *charge = &steps->profile.costs.rows.items[i];
        tp_json_object(json, NULL);
        tp_json_string(json, "entry", tp_entry_names[tp_entry_of(charge->key.cause)]);
        tp_json_string(json, "text", tp_cause_text(&charge->key));
        tp_write_figure(json, "time", charge->sum.ns * steps->scale);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

void tp_write_step_trend(struct tp_workload_writer *writer, const struct tp_trend *trend)
{
    if (!trend->periods.count) {
        tp_json_null(writer->json, "step");
        return;
    }
    tp_json_object(writer->json, "step");
    tp_write_trend(writer, TP_STEP, trend);
    write_entries_by_run(writer->json, writer->workload);
    write_charges(writer);
    tp_json_end_object(writer->json);
}

static void write_entry_changes(struct tp_json *json, const struct tp_workload_run *before,
                                const struct tp_workload_run *after)
{
    enum tp_entry order[TP_ENTRIES];
    bool known = before->steps.profile.has_ledger && after->steps.profile.has_ledger;
    tp_json_array(json, "entries");
    for (size_t i = 0, count = known ? tp_entries_by_change(before, after, order) : 0; i < count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "entry", tp_entry_names[order[i]]);
        tp_write_figure(json, "effect", tp_entry_ns(after, order[i]) - tp_entry_ns(before, order[i]));
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

void tp_write_step_causes(struct tp_workload_writer *writer, const struct tp_period *period)
{
    const struct tp_workload *workload = writer->workload;
    struct tp_json *json = writer->json;
    TP_FREED struct tp_finding_list findings =
        tp_explain_steps(workload, &period->step, period->first, writer->kernel_names);
    write_entry_changes(json, &workload->runs[period->step.typical], &workload->runs[period->first]);
    tp_json_array(json, "findings");
    for (size_t i = 0; i < findings.list.count; i++) {
        const struct tp_finding *finding = &findings.list.items[i];
        tp_json_object(json, NULL);
        tp_json_string(json, "title", finding->title);
        tp_json_array(json, "details");
        for (size_t k = 0; k < finding->details.count; k++)
            tp_json_string(json, NULL, finding->details.items[k]);
        tp_json_end_array(json);
        tp_refer_to_frame(writer->json, "frame", &writer->frames, finding->stack);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}
