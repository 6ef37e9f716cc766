#include "converters/pages/view/data.h"

#include "common/clock.h"
#include "converters/kernel/output.h"
#include "converters/knowledge/naming.h"
#include "converters/pages/shared/parts.h"
#include "converters/pages/view/timeline.h"
#include "converters/report/json_parts.h"
#include "converters/report/operator_view.h"
#include "converters/report/view.h"
#include "converters/trace/trace.h"

enum {
    // The largest kernels come first. Beyond the first size they lack their code, and beyond the second their
    // page.
    BYTES_WITH_CODE = 3 << 20,
    BYTES_OF_KERNELS = 4 << 20,
    BYTES_OF_A_VIEW = 1 << 20,
    KERNEL_ROWS = 24,
    // Of a process's steps. With more, a point is the slowest of several.
    MAX_POINTS = 1000,
    // So wide that the browser alone breaks lines.
    UNWRAPPED = 1 << 20,
};

typedef void text_writer(const struct tp_report *report, struct tp_page *page);

static void write_ledger_lines(const struct tp_report *report, struct tp_page *page)
{
    tp_write_ledger(report, false, page);
}

static void write_operator_lines(const struct tp_report *report, struct tp_page *page)
{
    if (tp_operator_preface(report, page) && tp_rates_note(report))
        tp_page_line(page, TP_STYLE_FAINT, "%s", tp_rates_note(report));
}

// The report's own sentences, so that the two never disagree.
static void write_texts(struct tp_json *json, const struct tp_subject *subject)
{
    static const struct {
        const char *key;
        text_writer *write;
    } parts[] = {{"alarms", tp_report_alarms},   {"ledger", write_ledger_lines},
                 {"totals", tp_report_totals},   {"troubles", tp_report_troubles},
                 {"remarks", tp_report_remarks}, {"operators", write_operator_lines}};
    tp_json_object(json, "texts");
    for (size_t i = 0; i < TP_COUNT(parts); i++) {
        struct tp_page page = {.width = UNWRAPPED, .kernels = subject->kernel_names};
        parts[i].write(&subject->report, &page);
        tp_json_string(json, parts[i].key, tp_buffer_string(&page.text));
        tp_buffer_release(&page.text);
    }
    tp_json_end_object(json);
}

static void write_ledger(struct tp_json *json, const struct tp_report *report)
{
    tp_json_bool(json, "has_steps", report->steps.has_steps);
    tp_json_object(json, "entries");
    for (size_t entry = 0; !tp_ledger_absence(report) && entry < TP_ENTRIES; entry++)
        tp_write_figure(json, tp_entry_names[entry], report->steps.ns[entry]);
    tp_json_end_object(json);
    tp_json_array(json, "findings");
    TP_EACH(finding, report->findings.list) {
        tp_json_object(json, NULL);
        tp_json_string(json, "entry", tp_entry_names[finding->entry]);
        tp_write_figure(json, "time", finding->ns);
        tp_json_string(json, "text", tp_plain(finding->title));
        tp_call_json(json, "line", tp_user_call(finding->stack));
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

// Each point is a step's number and duration, and 1 if it counts towards the step time.
static void write_steps(struct tp_json *json, const struct tp_shown_steps *steps)
{
    uint64_t total = 0;
    for (size_t i = 0; i < steps->list.count; i++)
        total += steps->list.items[i].step->weight;
    uint64_t stride = total / MAX_POINTS + 1;
    tp_json_uint(json, "stride", stride);
    tp_json_array(json, "steps");
    for (size_t i = 0; i < steps->list.count;) {
        int64_t point[3] = {0, -1, 0};
        for (uint64_t covered = 0; covered < stride && i < steps->list.count; i++) {
            const struct tp_shown_step *shown = &steps->list.items[i];
            covered += shown->step->weight;
            int64_t ns = (int64_t)shown->time.ns;
            bool counts = shown->time.in_step_time;
            if (counts == point[2] ? ns > point[1] : counts)
                memcpy(point, (int64_t[]){shown->step->number, ns, counts}, sizeof point);
        }
        tp_json_int64s(json, NULL, point, TP_COUNT(point));
    }
    tp_json_end_array(json);
}

static void write_processes(struct tp_json *json, const struct tp_shown_processes *shown,
                            const struct tp_shown_steps *steps)
{
    tp_json_array(json, "processes");
    for (size_t i = 0; i < shown->count; i++) {
        char *label = tp_process_label(shown->list[i]);
        tp_json_object(json, NULL);
        tp_json_string(json, "label", label);
        tp_json_bool(json, "leads", shown->list[i] == shown->leader);
        if (shown->list[i] == shown->leader)
            write_steps(json, steps);
        tp_json_end_object(json);
        free(label);
    }
    tp_json_end_array(json);
    tp_json_uint(json, "other_processes", shown->others);
}

static bool has_collector(const struct tp_summary *summary, const char *name)
{
    for (size_t p = 0; p < summary->processes.count; p++)
        for (size_t i = 0; i < summary->processes.items[p]->header->n_collectors; i++)
            if (strcmp(summary->processes.items[p]->header->collectors[i], name) == 0)
                return true;
    return false;
}

static void write_lacks(struct tp_json *json, const struct tp_subject *subject)
{
    static const char *const collectors[][2] = {
        {"python", "The python collector would add the lines that launch each kernel."},
        {"host", "The host collector would add waits and Python samples, which give idle time its cause."},
        {"ops", "The ops collector would add operators, modules, shapes and the distance from the peak."},
        {"ir", "The ir collector would add each Triton kernel's source and IR."},
        {"lines", "TPAGENT_COLLECT=all,lines would add the slow lines inside each kernel."},
    };
    tp_json_array(json, "lacks");
    if (!subject->trace->processes.count)
        tp_json_string(
            json, NULL,
            "This is a summary. Its trace would add each step's time, the timelines, and source and IR.");
    for (size_t i = 0; i < TP_COUNT(collectors); i++)
        if (!has_collector(&subject->summary, collectors[i][0]))
            tp_json_string(json, NULL, collectors[i][1]);
    tp_json_end_array(json);
}

static void write_identity(struct tp_json *json, const struct tp_subject *subject)
{
    const struct tp_summary *summary = &subject->summary;
    const struct tp_process_summary *process = subject->report.steps.leader;
    for (size_t i = 0; !process && i < summary->processes.count; i++)
        process = summary->processes.items[i]->devices.count || i + 1 == summary->processes.count
                      ? summary->processes.items[i]
                      : NULL;
    tp_json_string(json, "command", process ? process->header->command : "A failed run");
    tp_json_string(json, "run", process ? process->run : NULL);
    tp_json_uint(json, "time",
                 (process ? process->wall_ns : summary->failures.items[0].wall_ns) / TP_NS_PER_SECOND);
    const Tpagent__Device *gpu =
        process && process->devices.count ? tp_process_gpu(process, process->devices.items[0].index) : NULL;
    tp_json_string(json, "gpu", gpu ? gpu->model : NULL);
}

// Fills tracks with those that it had room for.
static void write_kernels(struct tp_json *json, const struct tp_subjects *subjects, struct tp_map *tracks)
{
    const struct tp_table *kernels = &subjects->own->report.kernels;
    size_t start = json->out->size, count = 0;
    tp_json_array(json, "kernels");
    for (; count < kernels->rows.count && json->out->size - start < BYTES_OF_KERNELS; count++) {
        struct tp_portrait *portrait = tp_portray(subjects, &kernels->rows.items[count]);
        struct tp_json before = *json;
        size_t size = json->out->size;
        tp_portrait_json(portrait, KERNEL_ROWS, true, json);
        if (json->out->size - start > BYTES_WITH_CODE) {
            *json = before;
            json->out->size = size;
            tp_portrait_json(portrait, KERNEL_ROWS, false, json);
        }
        tp_portrait_free(portrait);
        tp_map_put_text(tracks, kernels->rows.items[count].key.kernel)->value = (void *)(count + 1);
    }
    tp_json_end_array(json);
    tp_json_uint(json, "other_kernels", kernels->rows.count - count);
    tp_json_bool(json, "has_base", subjects->base);
}

// The rows of a report's view, unless there are too many, as the slowest steps of thousands of ranks are.
static void write_view(struct tp_json *json, const struct tp_report *report, const char *name)
{
    size_t view = 0;
    while (strcmp(tp_view_names[view], name) != 0)
        view++;
    struct tp_buffer rows = {0};
    tp_write_view(tp_views[view], report, &(struct tp_sheet){.json = &(struct tp_json){.out = &rows}});
    tp_json_object(json, name);
    if (rows.size <= BYTES_OF_A_VIEW)
        tp_json_raw(json, NULL, rows.data, rows.size);
    tp_json_end_object(json);
    tp_buffer_release(&rows);
}

void tp_write_view_data(struct tp_buffer *out, const struct tp_subjects *subjects)
{
    const struct tp_subject *subject = subjects->own;
    const struct tp_report *report = &subject->report;
    struct tp_shown_processes shown = tp_choose_shown_processes(subject);
    struct tp_shown_steps steps = tp_time_shown_steps(subject->trace, shown.leader);
    struct tp_json json = {.out = out};
    struct tp_map tracks = {0};
    struct tp_shared_list frames = {0};
    tp_json_object(&json, NULL);
    write_identity(&json, subject);
    write_texts(&json, subject);
    write_ledger(&json, report);
    write_lacks(&json, subject);
    write_kernels(&json, subjects, &tracks);
    tp_write_timelines(&json, subject, &shown, &steps, &tracks);
    write_processes(&json, &shown, &steps);
    write_view(&json, report, "step");
    write_view(&json, report, "module");
    write_view(&json, report, "op");
    tp_write_flame(&json, &subject->summary, TP_IN_ANY_STAGE, &tracks, &frames);
    tp_write_shared_list(&json, "frames", &frames);
    tp_write_ranks(&json, subject->summary.names, &report->ranks);
    tp_json_end_object(&json);
    tp_map_release(&tracks);
    free(steps.list.items);
}
