// Slow steps by cause, and the slowest steps with their ledgers and what they did more of than the others.
#include "converters/report/view.h"

// Of the mean step. Smaller excesses are noise.
#define NOTABLE_EXCESS 0.01

struct slow_step {
    struct tp_step_ledger ledger;
    const struct tp_process_summary *process;
    uint32_t device;
    bool has_other_devices;
};

static const char *label_of(const struct tp_report *report, const struct slow_step *step)
{
    const Tpagent__Header *header = step->process->header;
    const char *label = tp_text("%" PRIu64 ", at %.3f s", step->ledger.number, step->ledger.start_ns / 1e9);
    if (report->kinds.list.count > 1 && step->ledger.kind)
        label = tp_text("%s, %s", label, step->ledger.kind);
    if (report->summary->processes.count > 1)
        label = header->rank >= 0 ? tp_text("%s, rank %d", label, header->rank)
                                  : tp_text("%s, %s", label, header->process);
    return step->has_other_devices ? tp_text("%s, GPU %u", label, step->device) : label;
}

static void describe_ledger(struct tp_sheet *sheet, const char *label, const double ns[TP_ENTRIES],
                            uint64_t total_ns, uint64_t runs)
{
    tp_sheet_text(sheet, "The slowest steps", NULL, label);
    tp_sheet_duration(sheet, "Time", "duration_ns", total_ns);
    tp_entry_cells(sheet, ns);
    tp_sheet_count(sheet, "Kernels", "executions", runs);
}

static void describe_step(struct tp_sheet *sheet, const struct tp_report *report,
                          const struct slow_step *step)
{
    const struct tp_step_ledger *ledger = &step->ledger;
    double ns[TP_ENTRIES];
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        ns[entry] = ledger->ns[entry];
    describe_ledger(sheet, label_of(report, step), ns, tp_entries_sum(ledger->ns), ledger->runs);
    tp_sheet_count(sheet, NULL, "step", ledger->number);
    tp_sheet_text(sheet, NULL, "kind", ledger->kind);
    tp_sheet_text(sheet, NULL, "process", step->process->header->process);
    tp_sheet_count(sheet, NULL, "device", step->device);
    tp_sheet_duration(sheet, NULL, "start_ns", ledger->start_ns);
    TP_SCOPED(tp_table) excesses = tp_step_excesses(step->process, step->device, ledger->number);
    if (sheet->json)
        tp_costs_json(sheet->json, "excesses", &report->steps, &excesses);
    TP_EACH(excess, excesses.rows)
        if (sheet->page && excess->sum.ns >= NOTABLE_EXCESS * report->steps.mean_ns)
            sheet->row.details[excess - excesses.rows.items] =
                tp_text("%s  %s", tp_change_figure(excess->sum.ns).text, tp_cost_text(excess));
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    const struct tp_step_profile *steps = &report->steps;
    const char *absence = tp_ledger_absence(report);
    if ((steps->has_steps || report->whole_job.tail.causes.count) && sheet->page)
        tp_write_tail(report, sheet->top, sheet->page);
    if (!steps->has_steps || (absence && sheet->page)) {
        tp_page_line(sheet->page, TP_STYLE_PLAIN, "%s",
                     absence ? absence : "No steps. If an NVTX range is one, name it with --step.");
        return;
    }
    TP_FREED TP_ARRAY(struct slow_step) slow = {0};
    TP_EACH(process, report->summary->processes) {
        struct tp_gpu_ledgers gpus = tp_process_ledgers(*process, NULL);
        TP_EACH(gpu, gpus) {
            struct tp_slow_steps own = tp_slow_steps(*process, gpu->device);
            for (size_t i = 0; tp_profile_has(steps, gpu) && i < own.count; i++)
                TP_PUSH(slow, (struct slow_step){own.items[i], *process, gpu->device, gpus.count > 1});
        }
    }
    TP_SORT_BY(step, slow, -(long double)tp_entries_sum(step->ledger.ns));

    if (sheet->page) {
        tp_sheet_row(sheet);
        describe_ledger(sheet, "(the mean step)", steps->ns, tp_whole(steps->total_ns),
                        tp_whole(steps->runs));
    }
    TP_EACH(step, slow)
        if (tp_sheet_top_row(sheet, 0))
            describe_step(sheet, report, step);
}

const struct tp_view tp_view_step = {.describe = describe};
