#include "converters/report/ledger_json.h"
#include "converters/report/ledger_text.h"
#include "converters/report/view.h"

#include <inttypes.h>

// Of the mean step. Smaller excesses are noise.
#define NOTABLE_EXCESS 0.01

struct slow_step {
    struct tp_step_ledger step;
    const struct tp_process_summary *process;
    uint32_t device;
    size_t order;
};

struct slow_steps {
    TP_ARRAY(struct slow_step) list;
};

static int by_falling_time(const void *left, const void *right)
{
    const struct slow_step *a = left, *b = right;
    int order = TP_COMPARE(tp_entries_sum(b->step.ns), tp_entries_sum(a->step.ns));
    return order ? order : TP_COMPARE(a->order, b->order);
}

static struct slow_steps slowest_steps(const struct tp_report *report)
{
    struct slow_steps slow = {0};
    for (size_t p = 0; report->steps.has_steps && p < report->summary->processes.count; p++) {
        const struct tp_process_summary *process = report->summary->processes.items[p];
        struct tp_gpu_ledgers ledgers = tp_process_ledgers(process);
        for (const struct tp_gpu_ledger *ledger = ledgers.items; ledger < ledgers.items + ledgers.count;
             ledger++) {
            struct tp_slow_steps own = tp_slow_steps(process, ledger->device);
            for (size_t i = 0; tp_profile_has(&report->steps, ledger) && i < own.count; i++)
                TP_PUSH(slow.list,
                        (struct slow_step){own.items[i], process, ledger->device, slow.list.count});
        }
    }
    TP_SORT(slow.list, by_falling_time);
    return slow;
}

static void entries_of(const struct tp_step_ledger *step, double ns[TP_ENTRIES])
{
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        ns[entry] = (double)step->ns[entry];
}

static struct tp_table_row *add_row(struct tp_text_table *table, const char *label,
                                    const double ns[TP_ENTRIES], double runs)
{
    return tp_text_row(table,
                       (const char *[]){label, tp_duration_figure(ns[0] + ns[1] + ns[2] + ns[3]).text,
                                        tp_duration_figure(ns[TP_ENTRY_COMPUTE]).text,
                                        tp_duration_figure(ns[TP_ENTRY_COMMUNICATION]).text,
                                        tp_duration_figure(ns[TP_ENTRY_COPY]).text,
                                        tp_duration_figure(ns[TP_ENTRY_IDLE]).text,
                                        tp_count_figure((uint64_t)TP_MIN(runs + 0.5, 0x1p63)).text, NULL});
}

static void add_slow_step(struct tp_text_table *table, const struct tp_report *report,
                          const struct slow_step *slow)
{
    const struct tp_step_ledger *step = &slow->step;
    struct tp_buffer label = {0};
    tp_buffer_printf(&label, "%" PRIu64 ", at %.3f s", step->number, (double)step->start_ns / 1e9);
    if (report->summary->processes.count > 1 && slow->process->header->rank >= 0)
        tp_buffer_printf(&label, ", rank %d", slow->process->header->rank);
    else if (report->summary->processes.count > 1)
        tp_buffer_printf(&label, ", %s", slow->process->header->process);
    if (tp_process_ledgers(slow->process).count > 1)
        tp_buffer_printf(&label, ", GPU %u", slow->device);
    double ns[TP_ENTRIES];
    entries_of(step, ns);
    struct tp_table_row *row = add_row(table, tp_buffer_string(&label), ns, (double)step->runs);
    struct tp_table excesses = tp_step_excesses(slow->process, slow->device, step->number);
    for (size_t i = 0;
         i < excesses.rows.count && excesses.rows.items[i].sum.ns >= NOTABLE_EXCESS * report->steps.mean_ns;
         i++) {
        char *text = tp_cost_text(&excesses.rows.items[i]);
        row->details[i] = tp_sprintf("%s  %s", tp_change_figure(excesses.rows.items[i].sum.ns).text, text);
        free(text);
    }
    tp_table_release(&excesses);
    tp_buffer_release(&label);
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    if (tp_ledger_absence(report) || !report->steps.has_steps) {
        tp_page_line(page, TP_STYLE_PLAIN, "%s",
                     tp_ledger_absence(report) ? tp_ledger_absence(report)
                                               : "No steps. If an NVTX range is one, name it with --step.");
        return;
    }
    struct tp_text_table table = {0};
    tp_text_row(&table, (const char *[]){"The slowest steps", "Time", "Compute", "Communication", "Copies",
                                         "Idle", "Kernels", NULL});
    add_row(&table, "(the mean step)", report->steps.ns, report->steps.runs);
    struct slow_steps slow = slowest_steps(report);
    for (size_t i = 0; i < TP_MIN(slow.list.count, top); i++)
        add_slow_step(&table, report, &slow.list.items[i]);
    tp_page_table(page, &table);
    free(slow.list.items);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    struct slow_steps slow = slowest_steps(report);
    for (size_t i = 0; i < slow.list.count; i++) {
        const struct tp_step_ledger *step = &slow.list.items[i].step;
        double ns[TP_ENTRIES];
        entries_of(step, ns);
        tp_json_object(json, NULL);
        tp_json_uint(json, "step", step->number);
        tp_json_string(json, "process", slow.list.items[i].process->header->process);
        tp_json_uint(json, "device", slow.list.items[i].device);
        tp_json_uint(json, "start_ns", step->start_ns);
        tp_json_uint(json, "duration_ns", tp_entries_sum(step->ns));
        tp_json_uint(json, "executions", step->runs);
        tp_entries_json(json, ns, true);
        tp_json_array(json, "excesses");
        struct tp_table excesses =
            tp_step_excesses(slow.list.items[i].process, slow.list.items[i].device, step->number);
        TP_EACH(excess, excesses.rows)
            tp_cost_json(json, &report->steps, excess);
        tp_table_release(&excesses);
        tp_json_end_array(json);
        tp_json_end_object(json);
    }
    free(slow.list.items);
}

const struct tp_view tp_view_step = {.text = write_text, .json = write_json};
