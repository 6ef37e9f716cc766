#include "converters/report/view.h"

#include "converters/knowledge/naming.h"
#include "converters/report/hang_report.h"
#include "converters/report/job_report.h"
#include "converters/report/ledger_text.h"

#include <inttypes.h>

enum {
    // Of each kind of remark. JSON has them all.
    MAX_REMARKS = 5,
    BRIEF_FINDINGS = 3,
    MAX_VALUES = 6,
    MAX_MISSING_SPANS = 20,
    NOTABLE_WARM_UP_DIVISOR = 20,
};

#define NOTABLE_OVERLAP 1.1

static void write_more(struct tp_page *page, size_t count)
{
    if (count > MAX_REMARKS)
        tp_page_line(page, TP_STYLE_FAINT, "  and %zu more, which --json lists", count - MAX_REMARKS);
}

static void write_transfers(const struct tp_activity *activity, struct tp_page *page)
{
    struct tp_buffer text = {0};
    for (size_t kind = 0; kind < TP_TRANSFER_KINDS; kind++) {
        const struct tp_transfer_totals *totals = &activity->transfers[kind];
        if (!totals->count)
            continue;
        tp_buffer_printf(&text, "%s%s ", text.size ? "; " : "", tp_count_figure(totals->count).text);
        for (const char *name = tp_transfer_kind_names[kind]; *name; name++)
            tp_buffer_char(&text, *name == '_' ? ' ' : *name);
        tp_buffer_printf(&text, " (%s in %s)", tp_bytes_figure(totals->bytes).text,
                         tp_duration_figure((double)totals->total_ns).text);
    }
    if (text.size)
        tp_page_line(page, TP_STYLE_PLAIN, "Copies: %s", tp_buffer_string(&text));
    tp_buffer_release(&text);
}

void tp_report_totals(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_activity *activity = &report->activity;
    size_t processes = report->summary->processes.count;
    char *runs = report->run_count > 1 ? tp_sprintf(" of %zu runs", report->run_count) : tp_strdup("");
    tp_page_line(page, TP_STYLE_HEADING, "%s kernel run%s took %s of GPU time in %zu process%s%s",
                 tp_count_figure(report->activity.runs).text, tp_plural(report->activity.runs),
                 tp_duration_figure((double)report->activity.kernel_ns).text, processes,
                 processes == 1 ? "" : "es", runs);
    free(runs);
    if (report->run_count > 1)
        tp_page_line(page, TP_STYLE_PLAIN,
                     "The runs are added up. --by process lists them, and --run picks one.");
    if (report->selection[0])
        tp_page_line(page, TP_STYLE_PLAIN, "Selection: %s", report->selection);
    if (report->warm_up_ns > activity->kernel_ns / NOTABLE_WARM_UP_DIVISOR)
        tp_page_line(page, TP_STYLE_PLAIN, "%s of that is warm-up and autotuning, which --steady leaves out",
                     tp_share_figure((double)report->warm_up_ns, (double)activity->kernel_ns).text);
    if (!report->some_kernels && activity->busy_ns)
        tp_page_line(
            page, TP_STYLE_PLAIN, "GPU busy %s (%s), idle %s%s%s",
            tp_duration_figure((double)activity->busy_ns).text,
            tp_share_figure((double)activity->busy_ns, (double)activity->busy_ns + (double)activity->idle_ns)
                .text,
            tp_duration_figure((double)activity->idle_ns).text,
            activity->uncertain_ns ? ", both within " : "",
            activity->uncertain_ns ? tp_duration_figure((double)activity->uncertain_ns).text : "");
    if (!report->kernels_only && activity->busy_ns &&
        (double)activity->kernel_ns > NOTABLE_OVERLAP * (double)activity->busy_ns)
        tp_page_line(page, TP_STYLE_PLAIN, "Runs overlap, %.1f at a time on average, and each counts in full",
                     (double)activity->kernel_ns / (double)activity->busy_ns);
    write_transfers(activity, page);
    tp_gpu_state_text(report, page);
    double coverage = tp_loss_coverage(&report->losses);
    if (report->sampled)
        tp_page_line(page, TP_STYLE_PLAIN,
                     "Recorded in windows, coverage %.3g%%. Counts and totals are observed. Estimated GPU "
                     "time: %s +-%s (95%% range).",
                     100 * coverage, tp_duration_figure(report->estimated_ns).text,
                     tp_duration_figure(tp_report_error_ns(report, NULL)).text);
    else if (coverage < 0.9995)
        tp_page_line(page, TP_STYLE_PLAIN, "Coverage %s: recording was off for the rest of the time.",
                     tp_share_figure(coverage, 1).text);
}

static void write_attachment(const struct tp_summary *summary, struct tp_page *page)
{
    const char *reason = NULL;
    size_t attached = 0;
    for (size_t i = 0; i < summary->processes.count; i++) {
        const char *because = summary->processes.items[i]->totals->attached_because;
        reason = because[0] ? because : reason;
        attached += because[0] != '\0';
    }
    if (reason)
        tp_page_line(page, TP_STYLE_PLAIN,
                     "CUPTI stayed attached between windows in %zu process%s, which is not free: %s",
                     attached, attached == 1 ? "" : "es", reason);
}

struct cause {
    uint64_t count;
    const char *text;
};

static void write_causes(struct tp_page *page, const char *heading, const struct cause *causes, size_t count)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        if (causes[i].count)
            tp_buffer_printf(&text, "%s%s %s", text.size ? ", " : "", tp_count_figure(causes[i].count).text,
                             causes[i].text);
    if (text.size)
        tp_page_line(page, TP_STYLE_ALERT, "%s: %s", heading, tp_buffer_string(&text));
    tp_buffer_release(&text);
}

static void write_losses(const struct tp_loss_totals *losses, struct tp_page *page)
{
    const struct cause runs[] = {{losses->cupti, "dropped by CUPTI"},
                                 {losses->overflow, "dropped as the writer fell behind"},
                                 {losses->unreported, "dropped as CUPTI never reported them"},
                                 {losses->unwritten, "dropped as the disk did not take them"},
                                 {losses->rotated, "dropped with old segments (TPAGENT_MAX_DISK)"},
                                 {losses->unreadable, "dropped with damaged or absent segments"},
                                 {losses->untimed, "untimed by the GPU"},
                                 {losses->skipped, "skipped while recording was off"},
                                 {losses->unfinished, "unfinished where the trace stops"}};
    const struct cause others[] = {{losses->contexts, "launch contexts"},
                                   {losses->transfers, "copies"},
                                   {losses->spans, "NVTX ranges"},
                                   {losses->blobs, "IR or source files"}};
    write_causes(page, "Lost runs", runs, TP_COUNT(runs));
    write_causes(page, "Also lost", others, TP_COUNT(others));
}

static void write_missing_ranks(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_ranks *ranks = &report->ranks;
    struct tp_buffer text = {0};
    for (size_t i = 0; i < TP_MIN(ranks->missing_count, (size_t)MAX_MISSING_SPANS); i++) {
        const struct tp_missing_ranks *missing = &ranks->missing[i];
        tp_buffer_printf(&text, "%s%u", i ? ", " : "", missing->first);
        if (missing->last > missing->first)
            tp_buffer_printf(&text, "-%u", missing->last);
        if (report->run_count > 1 && (i + 1 == ranks->missing_count || missing[1].run != missing->run))
            tp_buffer_printf(&text, " of run %s", missing->run);
    }
    if (text.size)
        tp_page_line(page, TP_STYLE_ALERT, "Missing ranks: %s%s", tp_buffer_string(&text),
                     ranks->missing_count > MAX_MISSING_SPANS ? " and more, which --json lists" : "");
    tp_buffer_release(&text);
}

static void write_stragglers(const struct tp_ranks *ranks, struct tp_page *page)
{
    size_t count = 0;
    for (size_t i = 0; i < ranks->count; i++) {
        const struct tp_rank *rank = &ranks->items[i];
        if (rank->straggler && !rank->late && count++ < MAX_REMARKS)
            tp_page_line(page, TP_STYLE_ALERT,
                         "Straggler: rank %d on %s computes %.1f%% longer than the median rank",
                         rank->process->header->rank, rank->process->header->host, 100 * rank->excess);
    }
    write_more(page, count);
}

static void write_call(struct tp_page *page, const char *before, const struct tp_call *call)
{
    char *line = tp_call_text(call, false);
    tp_page_line(page, TP_STYLE_FAINT, "%s%s%s%s", before, line, call->source[0] ? ": " : "", call->source);
    free(line);
}

// The user's own frames, innermost first.
static void write_stack(struct tp_page *page, const struct tp_call *stack)
{
    const struct tp_call *own = tp_user_call(stack);
    size_t shown = 0;
    for (const struct tp_call *call = own; call && shown < MAX_REMARKS; call = call->caller)
        if (call == own || tp_is_user_call(call))
            write_call(page, shown++ ? "      from " : "      at ", call);
}

static void write_last_launches(const struct tp_process_summary *process, struct tp_page *page)
{
    tp_page_line(page, TP_STYLE_PLAIN, "  Its last launches, oldest first:");
    for (size_t i = 0; i < process->last_launch_count; i++) {
        const struct tp_kept_launch *launch = &process->last_launches[i];
        char *name = tp_page_kernel_name(page, launch->kernel ? launch->kernel : "(graph replay)");
        tp_page_line(page, TP_STYLE_PLAIN, "    %s%s", name, launch->finished ? "" : " (not seen to finish)");
        free(name);
        if (i && launch->stack && launch->stack == launch[-1].stack)
            tp_page_line(page, TP_STYLE_FAINT, "      at the same place");
        else
            write_stack(page, launch->stack);
    }
}

static void write_troubles(const struct tp_summary *summary, struct tp_page *page)
{
    for (size_t i = 0; i < TP_MIN(summary->failures.count, (size_t)MAX_REMARKS); i++)
        tp_page_line(page, TP_STYLE_ALERT, "The run failed: %s", summary->failures.items[i].reason);
    write_more(page, summary->failures.count);
    // Faults first: one of them usually takes all other ranks down.
    size_t count = 0;
    for (int faulted = 1; faulted >= 0; faulted--) {
        for (size_t i = 0; i < summary->processes.count; i++) {
            const struct tp_process_summary *process = summary->processes.items[i];
            char *trouble =
                (process->totals->device_fault[0] != '\0') == faulted ? tp_process_trouble(process) : NULL;
            if (trouble && count++ < MAX_REMARKS) {
                tp_page_line(page, TP_STYLE_ALERT, "The %s", trouble);
                // A process that aborts on a fault dies before the driver can name it, but leaves runs
                // without times.
                if (process->last_launch_count && (faulted || process->untimed || process->unfinished))
                    write_last_launches(process, page);
            }
            free(trouble);
        }
    }
    write_more(page, count);
}

static void write_gaps(const struct tp_report *report, struct tp_page *page)
{
    if (!report->gaps.count)
        return;
    tp_page_blank(page);
    tp_page_line(page, TP_STYLE_HEADING, "Longest idle gaps");
    for (size_t i = 0; i < report->gaps.count; i++) {
        const struct tp_gap *gap = &report->gaps.items[i].gap;
        char *kernel = tp_page_kernel_name(page, gap->kernel ? gap->kernel : "a copy");
        char *line = tp_call_text(tp_user_call(gap->stack), false);
        bool several = report->summary->processes.count > 1;
        tp_page_line(page, TP_STYLE_PLAIN, "  %s at %.3f s%s%s, before %s%s%s",
                     tp_duration_figure((double)gap->duration_ns).text, (double)gap->start_ns / 1e9,
                     several ? " in " : "", several ? report->gaps.items[i].process->header->process : "",
                     kernel, gap->stack ? " from " : "", gap->stack ? line : "");
        free(line);
        free(kernel);
    }
}

static void write_recompilation(const struct tp_recompilation *recompilation, struct tp_page *page)
{
    char *kernel = tp_page_kernel_name(page, recompilation->kernel);
    tp_page_line(page, TP_STYLE_PLAIN, "  %s was compiled %zu times%s", kernel, recompilation->compilations,
                 recompilation->differences.count ? ", with different"
                                                  : "; nothing recorded differs but the hash");
    free(kernel);
    for (size_t i = 0; i < recompilation->differences.count; i++) {
        const struct tp_build_difference *difference = &recompilation->differences.items[i];
        struct tp_buffer values = {0};
        for (size_t k = 0; k < TP_MIN(difference->values.count, (size_t)MAX_VALUES); k++)
            tp_buffer_printf(&values, "%s%s", k ? ", " : "", difference->values.items[k]);
        tp_page_line(page, TP_STYLE_PLAIN, "    %s: %s%s", difference->fact, tp_buffer_string(&values),
                     difference->values.count > MAX_VALUES ? ", ..." : "");
        tp_buffer_release(&values);
    }
}

static void write_findings(const struct tp_findings *findings, struct tp_page *page)
{
    if (!findings->spills.count && !findings->recompilations.count)
        return;
    tp_page_blank(page);
    tp_page_line(page, TP_STYLE_HEADING, "Worth a look");
    for (size_t i = 0; i < TP_MIN(findings->spills.count, (size_t)MAX_REMARKS); i++) {
        const struct tp_spill *spill = &findings->spills.items[i];
        char *kernel = tp_page_kernel_name(page, spill->kernel);
        tp_page_line(page, TP_STYLE_PLAIN,
                     "  %s spills to local memory: %" PRIu64 " bytes a thread, with %" PRIu64 " registers",
                     kernel, spill->bytes, spill->registers);
        free(kernel);
    }
    write_more(page, findings->spills.count);
    for (size_t i = 0; i < TP_MIN(findings->recompilations.count, (size_t)MAX_REMARKS); i++)
        write_recompilation(&findings->recompilations.items[i], page);
    write_more(page, findings->recompilations.count);
}

void tp_report_alarms(const struct tp_report *report, struct tp_page *page)
{
    tp_hang_text(report, page);
    tp_lateness_text(report, page);
}

void tp_report_troubles(const struct tp_report *report, struct tp_page *page)
{
    write_attachment(report->summary, page);
    write_losses(&report->losses, page);
    write_missing_ranks(report, page);
    write_stragglers(&report->ranks, page);
    write_troubles(report->summary, page);
}

void tp_report_remarks(const struct tp_report *report, struct tp_page *page)
{
    write_gaps(report, page);
    write_findings(&report->findings, page);
}

void tp_report_text(const struct tp_report *report, int view, size_t top, bool brief, struct tp_page *page)
{
    page->kernels = tp_report_kernel_names(report);
    tp_report_alarms(report, page);
    tp_write_ledger(report, true, page);
    tp_write_step_findings(report, brief ? BRIEF_FINDINGS : MAX_REMARKS, page);
    tp_report_totals(report, page);
    tp_report_troubles(report, page);
    tp_page_blank(page);
    tp_view_text(tp_views[view], report, top ? top : SIZE_MAX, page);
    if (!brief)
        tp_report_remarks(report, page);
}
