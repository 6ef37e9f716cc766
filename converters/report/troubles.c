// What was lost, which ranks are missing or slow, and which processes failed.
#include "converters/report/view.h"

enum {
    NAMED_SPANS = 20,
};

struct loss {
    uint64_t count;
    // NULL for those that JSON has among the totals.
    const char *key;
    const char *words;
};

// One of page and json is NULL.
static void write_loss_list(struct tp_page *page, struct tp_json *json, const char *heading, const char *key,
                            const struct loss *losses)
{
    if (json) {
        TP_JSON_OBJECT(json, key)
            for (const struct loss *loss = losses; loss->key; loss++)
                tp_json_uint(json, loss->key, loss->count);
        return;
    }
    struct tp_buffer text = {0};
    for (const struct loss *loss = losses; loss->words; loss++)
        if (loss->count)
            tp_buffer_printf(&text, "%s%s %s", text.size ? ", " : "", tp_count_figure(loss->count).text,
                             loss->words);
    if (text.size)
        tp_page_line(page, TP_STYLE_ALERT, "%s: %s", heading, tp_buffer_temporary(&text));
}

static void write_losses(const struct tp_loss_totals *losses, struct tp_page *page, struct tp_json *json)
{
    const struct loss runs[] = {{losses->cupti, "cupti", "dropped by CUPTI"},
                                {losses->overflow, "overflow", "dropped as the writer fell behind"},
                                {losses->unreported, "unreported", "dropped as CUPTI never reported them"},
                                {losses->unwritten, "unwritten", "dropped as the disk did not take them"},
                                {losses->rotated, "rotated", "dropped with old segments (TPAGENT_MAX_DISK)"},
                                {losses->unreadable, "unreadable", "dropped with damaged or absent segments"},
                                {losses->untimed, NULL, "untimed by the GPU"},
                                {losses->skipped, NULL, "skipped while recording was off"},
                                {losses->unfinished, NULL, "unfinished where the trace stops"},
                                {0}};
    const struct loss others[] = {{losses->contexts, "contexts", "launch contexts"},
                                  {losses->transfers, "transfers", "copies"},
                                  {losses->spans, "spans", "NVTX ranges"},
                                  {losses->blobs, "blobs", "IR or source files"},
                                  {0}};
    write_loss_list(page, json, "Lost runs", "dropped_by_cause", runs);
    write_loss_list(page, json, "Also lost", "other_losses", others);
}

static void write_attachment(const struct tp_summary *summary, struct tp_page *page)
{
    const char *reason = NULL;
    size_t attached = 0;
    TP_EACH(process, summary->processes) {
        const char *because = (*process)->totals->attached_because;
        reason = because[0] ? because : reason;
        attached += because[0] != '\0';
    }
    if (reason)
        tp_page_line(page, TP_STYLE_PLAIN,
                     "CUPTI stayed attached between windows in %zu process%s, which is not free: %s",
                     attached, attached == 1 ? "" : "es", reason);
}

static void write_ranks(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_ranks *ranks = &report->ranks;
    struct tp_buffer text = {0};
    for (size_t i = 0; i < ranks->missing.count && i < NAMED_SPANS; i++) {
        const struct tp_missing_ranks *missing = &ranks->missing.items[i];
        tp_buffer_printf(&text, "%s%u", i ? ", " : "", missing->first);
        if (missing->last > missing->first)
            tp_buffer_printf(&text, "-%u", missing->last);
        if (report->run_count > 1 && (i + 1 == ranks->missing.count || missing[1].run != missing->run))
            tp_buffer_printf(&text, " of run %s", missing->run);
    }
    if (text.size)
        tp_page_line(page, TP_STYLE_ALERT, "Missing ranks: %s%s", tp_buffer_temporary(&text),
                     ranks->missing.count > NAMED_SPANS ? " and more, which --json lists" : "");
    size_t stragglers = 0;
    TP_EACH(rank, *ranks)
        if (rank->straggler && !rank->late && stragglers++ < TP_NAMED_IN_TEXT)
            tp_page_line(page, TP_STYLE_ALERT,
                         "Straggler: rank %d on %s computes %.1f%% longer than the median rank",
                         rank->process->header->rank, rank->process->header->host, 100 * rank->excess);
    tp_write_unnamed(page, stragglers);
}

// The user's own frames, innermost first.
static void write_stack(const struct tp_call *stack, struct tp_page *page)
{
    const struct tp_call *own = tp_user_call(stack);
    size_t shown = 0;
    for (const struct tp_call *call = own; call && shown < TP_NAMED_IN_TEXT; call = call->caller)
        if (call == own || tp_is_user_call(call))
            tp_page_line(page, TP_STYLE_FAINT, "      %s %s%s", shown++ ? "from" : "at", tp_line_text(call),
                         tp_prefixed(": ", call->source));
}

static void write_last_launches(const struct tp_process_summary *process, struct tp_page *page)
{
    tp_page_line(page, TP_STYLE_PLAIN, "  Its last launches, oldest first:");
    TP_SCOPED(tp_table) launches = tp_unpack_table(&process->tables[TP_LAST_LAUNCH_ROWS]);
    TP_EACH(launch, launches.rows) {
        tp_page_line(page, TP_STYLE_PLAIN, "    %s%s",
                     tp_page_kernel_name(page, launch->key.kernel ? launch->key.kernel : "(graph replay)"),
                     launch->sum.count > 0 ? "" : " (not seen to finish)");
        if (launch > launches.rows.items && launch->key.stack && launch->key.stack == launch[-1].key.stack)
            tp_page_line(page, TP_STYLE_FAINT, "      at the same place");
        else
            write_stack(launch->key.stack, page);
    }
}

// Of the processes with a device fault, or of the others. Counts on from count.
static size_t write_failed(const struct tp_summary *summary, bool faulted, size_t count, struct tp_page *page)
{
    TP_EACH(each, summary->processes) {
        const struct tp_process_summary *process = *each;
        const char *trouble = tp_process_trouble(process);
        if (!trouble || (process->totals->device_fault[0] != '\0') != faulted || count++ >= TP_NAMED_IN_TEXT)
            continue;
        tp_page_line(page, TP_STYLE_ALERT, "The %s", trouble);
        // A process that aborts on a fault dies before the driver can name it, but leaves runs without times.
        if (process->tables[TP_LAST_LAUNCH_ROWS].rows.count &&
            (faulted || process->untimed || process->unfinished))
            write_last_launches(process, page);
    }
    return count;
}

void tp_report_troubles(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_summary *summary = report->summary;
    write_attachment(summary, page);
    write_losses(&report->losses, page, NULL);
    write_ranks(report, page);
    for (size_t i = 0; i < summary->failures.count && i < TP_NAMED_IN_TEXT; i++)
        tp_page_line(page, TP_STYLE_ALERT, "The run failed: %s", summary->failures.items[i].reason);
    tp_write_unnamed(page, summary->failures.count);
    // Faults first: one of them usually takes all other ranks down.
    size_t faults = write_failed(summary, true, 0, page);
    tp_write_unnamed(page, write_failed(summary, false, faults, page));
}

static void failed_json(struct tp_json *json, const struct tp_process_summary *process)
{
    TP_JSON_OBJECT(json, NULL) {
        tp_identity_json(json, process);
        tp_json_bool(json, "ended_cleanly", tp_process_ended_cleanly(process));
        tp_optional_int(json, "exit_status", process->ended, process->exit_status);
        tp_json_string(json, "device_fault", tp_unless_empty(process->totals->device_fault));
        TP_JSON_ARRAY(json, "last_launches") {
            TP_SCOPED(tp_table) launches = tp_unpack_table(&process->tables[TP_LAST_LAUNCH_ROWS]);
            TP_EACH(launch, launches.rows)
                TP_JSON_OBJECT(json, NULL) {
                    tp_json_string(json, "name", launch->key.kernel);
                    tp_json_uint(json, "time_ns", launch->key.start_ns);
                    tp_json_bool(json, "finished", launch->sum.count > 0);
                    tp_place_json(json, launch->key.stack);
                }
        }
    }
}

void tp_troubles_json(const struct tp_report *report, struct tp_json *json)
{
    write_losses(&report->losses, NULL, json);
    tp_json_uint(json, "unclean_processes", report->losses.unclean_processes);
    TP_JSON_ARRAY(json, "failed_processes")
        TP_EACH(process, report->summary->processes)
            if (tp_process_trouble(*process))
                failed_json(json, *process);
    TP_JSON_ARRAY(json, "failures")
        TP_EACH(failure, report->summary->failures)
            tp_json_string(json, NULL, failure->reason);
    TP_JSON_ARRAY(json, "missing_ranks")
        TP_EACH(missing, report->ranks.missing)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "run", missing->run);
                tp_json_uint(json, "first", missing->first);
                tp_json_uint(json, "last", missing->last);
            }
    struct tp_sheet sheet = {.json = json};
    tp_sheet_begin(&sheet, "stragglers");
    TP_EACH(rank, report->ranks)
        if (rank->straggler && tp_sheet_top_row(&sheet, 0))
            tp_rank_cells(&sheet, report, rank);
    tp_sheet_end(&sheet);
}
