// All of the page's JSON but its steps and timelines: the report's sentences and views, and each kernel's
// details.
#include "converters/kernel/details.h"
#include "converters/pages/view/view.h"
#include "converters/report/operator_view.h"

enum {
    // The largest kernels come first. Beyond the first size they lack their code, and beyond the second their
    // page.
    BYTES_WITH_CODE = 3 << 20,
    BYTES_OF_KERNELS = 4 << 20,
    BYTES_OF_A_VIEW = 1 << 20,
    KERNEL_ROWS = 24,
    // So wide that the browser alone breaks lines.
    UNWRAPPED = 1 << 20,
};

static void write_identity(struct tp_json *json, const struct tp_report *report)
{
    const struct tp_summary *summary = report->summary;
    const struct tp_process_summary *process = report->steps.leader;
    for (size_t i = 0; !process && i < summary->processes.count; i++)
        if (summary->processes.items[i]->devices.count || i + 1 == summary->processes.count)
            process = summary->processes.items[i];
    uint64_t wall_ns = process ? process->wall_ns : summary->failures.items[0].wall_ns;
    const Tpagent__Device *gpu = process && process->devices.count
                                     ? tp_header_device(process->header, process->devices.items[0].index)
                                     : NULL;
    tp_json_string(json, "command", process ? process->header->command : "A failed run");
    tp_json_string(json, "run", process ? process->run : NULL);
    tp_json_uint(json, "time", wall_ns / TP_NS_PER_SECOND);
    tp_json_string(json, "gpu", gpu ? gpu->model : NULL);
}

// Leaves the page empty for the next.
static void write_text(struct tp_json *json, const char *key, struct tp_page *page)
{
    tp_json_string(json, key, tp_buffer_temporary(&page->text));
}

// The report's own sentences, so that the two never disagree.
static void write_texts(struct tp_json *json, const struct tp_kernel_input *input)
{
    const struct tp_report *report = &input->report;
    struct tp_page page = {.width = UNWRAPPED, .kernels = input->kernel_names};
    TP_JSON_OBJECT(json, "texts") {
        tp_report_alarms(report, &page);
        write_text(json, "alarms", &page);
        tp_write_ledger(report, false, &page);
        write_text(json, "ledger", &page);
        tp_report_totals(report, &page);
        write_text(json, "totals", &page);
        tp_report_troubles(report, &page);
        write_text(json, "troubles", &page);
        tp_report_remarks(report, &page);
        write_text(json, "remarks", &page);
        if (tp_operator_preface(report, &page) && tp_rates_note(report))
            tp_page_line(&page, TP_STYLE_FAINT, "%s", tp_rates_note(report));
        write_text(json, "operators", &page);
    }
}

static void write_ledger(struct tp_json *json, const struct tp_report *report)
{
    tp_json_bool(json, "has_steps", report->steps.has_steps);
    TP_JSON_OBJECT(json, "entries")
        for (size_t entry = 0; !tp_ledger_absence(report) && entry < TP_ENTRIES; entry++)
            tp_write_figure(json, tp_entry_names[entry], tp_known_entry_ns(report->steps.ns, entry));
    TP_JSON_ARRAY(json, "findings")
        TP_EACH(finding, report->findings.list)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "entry", tp_entry_names[finding->entry]);
                tp_write_figure(json, "time", finding->ns);
                tp_write_figure(json, "saves", tp_saving(finding));
                tp_json_string(json, "text", tp_plain(finding->title));
                tp_json_string(json, "remedy", finding->remedy ? tp_plain(finding->remedy) : NULL);
                tp_call_json(json, "line", tp_user_call(finding->stack));
            }
}

static void write_lacks(struct tp_json *json, const struct tp_kernel_input *input)
{
    static const char *const collectors[][2] = {
        {"python", "The python collector would add the lines that launch each kernel."},
        {"host", "The host collector would add waits and Python samples, which give idle time its cause."},
        {"ops", "The ops collector would add operators, modules, shapes and the distance from the peak."},
        {"ir", "The ir collector would add each Triton kernel's source and IR."},
        {"lines", "TPAGENT_COLLECT=all,lines would add the slow lines inside each kernel."},
    };
    TP_JSON_ARRAY(json, "lacks") {
        if (!input->trace->processes.count)
            tp_json_string(
                json, NULL,
                "This is a summary. Its trace would add each step's time, the timelines, and source and IR.");
        if (!input->report.whole_job.is_known && input->summary.processes.count)
            tp_json_string(json, NULL,
                           input->report.selection[0]
                               ? "The run without a selection would add the parts of the whole job."
                               : "A new summary of the trace would add the parts of the whole job.");
        for (size_t i = 0; i < TP_COUNT(collectors); i++)
            if (!tp_has_collector(input, collectors[i][0]))
                tp_json_string(json, NULL, collectors[i][1]);
    }
}

// Fills tracks with those that it had room for.
static void write_kernels(struct tp_json *json, const struct tp_kernel_input *input, struct tp_map *tracks)
{
    const struct tp_table *kernels = &input->report.kernels;
    size_t start = json->out->size, count = 0;
    TP_JSON_ARRAY(json, "kernels")
        for (; count < kernels->rows.count && json->out->size - start < BYTES_OF_KERNELS; count++) {
            TP_SCOPED(tp_kernel_details) details = tp_query_kernel(input, &kernels->rows.items[count]);
            struct tp_json before = *json;
            size_t size = json->out->size;
            tp_kernel_json(&details, KERNEL_ROWS, true, json);
            if (json->out->size - start > BYTES_WITH_CODE) {
                *json = before;
                json->out->size = size;
                tp_kernel_json(&details, KERNEL_ROWS, false, json);
            }
            tp_set_track(tracks, details.main.kernel, count);
        }
    tp_json_uint(json, "other_kernels", kernels->rows.count - count);
    tp_json_bool(json, "has_base", input->base);
}

static void write_processes(struct tp_json *json, const struct tp_shown *shown)
{
    TP_JSON_ARRAY(json, "processes")
        TP_EACH(process, shown->processes) {
            const Tpagent__Header *header = (*process)->header;
            const char *who =
                header->rank >= 0 ? tp_text("rank %d", header->rank) : tp_text("pid %u", header->pid);
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "label", tp_text("%s on %s", who, header->host));
                tp_json_bool(json, "leads", *process == shown->leader);
                if (*process == shown->leader)
                    tp_write_step_bars(json, shown);
            }
        }
    tp_json_uint(json, "other_processes", shown->others);
}

// The rows of a report's view, unless there are too many, as the slowest steps of thousands of ranks are.
static void write_view(struct tp_json *json, const struct tp_report *report, const char *name)
{
    const struct tp_view *view = tp_views[tp_find_word(name, strlen(name), tp_view_names)];
    TP_SCOPED(tp_buffer) rows = {0};
    tp_write_view(view, report, &(struct tp_sheet){.json = &(struct tp_json){.out = &rows}});
    TP_JSON_OBJECT(json, name) {
        if (rows.size <= BYTES_OF_A_VIEW)
            tp_json_raw(json, NULL, rows.data, rows.size);
    }
}

bool tp_write_view_page(const char *path, const struct tp_kernel_input *input)
{
    const struct tp_report *report = &input->report;
    TP_SCOPED(tp_shown) shown = tp_choose_shown(input);
    TP_SCOPED(tp_map) tracks = {0}, frames = {0};
    TP_SCOPED(tp_buffer) data = {0};
    struct tp_json json = {.out = &data};
    TP_JSON_OBJECT(&json, NULL) {
        write_identity(&json, report);
        write_texts(&json, input);
        tp_write_job(&json, &report->whole_job, true);
        tp_write_slow_causes(&json, &report->whole_job.tail, &shown);
        write_ledger(&json, report);
        tp_write_kinds(&json, &report->kinds, true);
        tp_write_step_sizes(&json, &report->kinds);
        write_lacks(&json, input);
        write_kernels(&json, input, &tracks);
        tp_write_timelines(&json, input, &shown, &tracks);
        write_processes(&json, &shown);
        write_view(&json, report, "step");
        write_view(&json, report, "module");
        write_view(&json, report, "op");
        tp_write_flame(&json, &input->summary, TP_IN_ANY_STAGE, &tracks, &frames);
        tp_write_frames(&json, &frames);
        tp_write_ranks(&json, input->summary.names, &report->ranks);
    }
    return tp_write_page(path, tp_embedded_view_style, tp_embedded_view_scripts, tp_buffer_string(&data));
}
