#include "converters/report/operator_view.h"

// A row has a rate if this much of its time has known work and the same limit.
#define RATED_SHARE 0.5
// Of all time. A lesser part of a row is not worth a line.
#define NOTABLE_PART 0.005

static const char *steps_text(const struct tp_operator_profile *profile)
{
    const Tpagent__Operators *example = &profile->example->operators;
    struct tp_buffer text = {0};
    tp_buffer_printf(&text, "%sstep%s ", example->warm_up ? "warm-up " : "", example->steps > 1 ? "s" : "");
    for (size_t i = 0; i < example->n_step_numbers; i++) {
        const char *separator = i + 1 < example->steps ? ", " : " and ";
        tp_buffer_printf(&text, "%s%u", i ? separator : "", example->step_numbers[i]);
    }
    if (example->steps > example->n_step_numbers)
        tp_buffer_printf(&text, " and %.0f more", example->steps - example->n_step_numbers);
    if (profile->processes > 1)
        tp_buffer_printf(&text, " of one process, and those of %zu more", profile->processes - 1);
    if (example->warm_up)
        tp_buffer_text(&text, ": no steady step has operators");
    return tp_buffer_temporary(&text);
}

bool tp_operator_preface(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_operator_profile *profile = &report->operators;
    struct tp_figure time = tp_duration_figure(profile->all.sum.ns);
    if (!profile->example)
        tp_page_line(page, TP_STYLE_PLAIN,
                     "No operators were recorded%s. They need the ops collector and PyTorch 2.6 or later, or "
                     "the nvtx collector and JAX.",
                     report->selection[0] ? " in the selection" : "");
    else if (profile->steps > 0)
        tp_page_line(page, TP_STYLE_PLAIN, "One step's %s of GPU time, from %s", time.text,
                     steps_text(profile));
    else
        tp_page_line(page, TP_STYLE_PLAIN, "The %s of GPU time that ran while operators were recorded",
                     time.text);
    return profile->example;
}

const char *tp_rates_note(const struct tp_report *report)
{
    const struct tp_operator_profile *profile = &report->operators;
    const struct tp_gpu_peak *peak = profile->peak;
    if (tp_limiting_rate(&profile->all.sum).per_second <= 0)
        return NULL;
    if (!peak)
        return tp_text("Rates are derived from shapes. No peak is known for %s.",
                       profile->gpu_model ? profile->gpu_model : "these GPUs");
    return tp_text(
        "Rates are derived from shapes, in bytes where memory is the limit, and absent where shapes do "
        "not tell the work. Published peaks of the %s: %g TFLOP/s in 16 bits, %g in float32, %g TB/s.",
        profile->gpu_model, peak->teraflops_16_bit, peak->teraflops_float32, peak->terabytes);
}

static bool has_rate(const struct tp_measures *work)
{
    struct tp_rate rate = tp_limiting_rate(work);
    return rate.per_second > 0 && rate.ns >= RATED_SHARE * work->ns;
}

static void add_rate(struct tp_sheet *sheet, const struct tp_measures *work, bool has_peak)
{
    struct tp_rate rate = tp_limiting_rate(work);
    const char *share = isnan(rate.of_peak) ? "" : tp_text("%.0f%%", 100 * rate.of_peak);
    tp_sheet_figure(sheet, "Rate", NULL, 0, has_rate(work) ? tp_rate_text(rate) : "");
    if (has_peak)
        tp_sheet_figure(sheet, "Of peak", NULL, 0, !has_rate(work) ? "" : rate.cached ? "L2 cache" : share);
}

static void work_json(struct tp_json *json, const struct tp_measures *work)
{
    tp_json_double(json, "runs", work->count);
    TP_JSON_OBJECT(json, "phase_ns")
        for (size_t phase = 0; phase < TP_MODEL_PHASES; phase++)
            if (work->phase_ns[phase] > 0)
                tp_json_double(json, tp_model_phase_names[phase], work->phase_ns[phase]);
    struct tp_rate flops = tp_flop_rate(work), bytes = tp_byte_rate(work);
    const struct {
        const char *key;
        double value;
    } derived[] = {{"flops", work->flops},           {"masked_flops", work->masked_flops},
                   {"flops_ns", flops.ns},           {"flops_per_s", flops.per_second},
                   {"flops_of_peak", flops.of_peak}, {"bytes", work->bytes},
                   {"bytes_ns", bytes.ns},           {"bytes_per_s", bytes.per_second},
                   {"bytes_of_peak", bytes.of_peak}};
    TP_JSON_OBJECT(json, "derived")
        for (size_t i = 0; i < TP_COUNT(derived); i++)
            if (derived[i].value > 0)
                tp_json_double(json, derived[i].key, derived[i].value);
    TP_JSON_OBJECT_IF(json, "rate", has_rate(work)) {
        struct tp_rate rate = tp_limiting_rate(work);
        tp_json_string(json, "limit", rate.of_memory ? "memory" : "arithmetic");
        tp_json_double(json, "per_s", rate.per_second);
        tp_json_figure(json, "of_peak", rate.of_peak);
        tp_json_bool(json, "cached", rate.cached);
    }
}

void tp_work_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_measures *work,
                   bool phases)
{
    static const char *const passes[] = {[TP_PHASE_FORWARD] = "Forward", "Recomputed", "Backward"};
    const struct tp_measures *all = &report->operators.all.sum;
    tp_sheet_figure(sheet, phases ? NULL : "Calls", "calls", work->calls,
                    work->calls > 0 ? tp_mean_count_figure(work->calls).text : "");
    bool trains = all->phase_ns[TP_PHASE_BACKWARD] > 0;
    for (size_t phase = TP_PHASE_FORWARD; phases && trains && phase <= TP_PHASE_BACKWARD; phase++)
        if (phase != TP_PHASE_RECOMPUTATION || all->phase_ns[phase] > 0)
            tp_sheet_figure(sheet, passes[phase], NULL, 0,
                            work->phase_ns[phase] > 0 ? tp_duration_figure(work->phase_ns[phase]).text : "");
    tp_sheet_mean_duration(sheet, "Total", "total_ns", work->ns);
    tp_sheet_part(sheet, "Share", "share", work->ns, all->ns);
    if (sheet->json)
        work_json(sheet->json, work);
    else if (tp_limiting_rate(all).per_second > 0)
        add_rate(sheet, work, report->operators.peak);
}

static const char *label_of(const struct tp_key *part)
{
    if (part->kernel || part->op)
        return part->kernel ? part->kernel : part->op;
    return part->scope ? part->scope : tp_shapes_text(part->inputs);
}

void tp_describe_parts(struct tp_sheet *sheet, const struct tp_report *report,
                       const struct tp_operator_group *group, const struct tp_work_parts *by)
{
    TP_SCOPED(tp_operator_groups) parts = tp_group_operators(report->operators.names, group, by->key_of);
    size_t shown = 0;
    tp_sheet_begin(sheet, by->key);
    TP_EACH(part, parts.list) {
        const char *label = label_of(&part->key);
        bool is_minor = shown == by->shown || part->sum.ns < NOTABLE_PART * report->operators.all.sum.ns;
        if (sheet->page && (!label[0] || (sheet->top && is_minor)))
            continue;
        shown++;
        tp_sheet_row(sheet);
        tp_sheet_text(sheet, "", NULL, label);
        if (sheet->json && strcmp(by->name_key, "inputs") == 0)
            tp_fact_values_json(sheet->json, by->name_key, part->key.inputs);
        else
            tp_sheet_text(sheet, NULL, by->name_key, part->key.kernel ? part->key.kernel : part->key.scope);
        tp_work_cells(sheet, report, &part->sum, false);
        sheet->row.is_kernel = part->key.kernel;
        sheet->row.style = TP_STYLE_FAINT;
    }
    tp_sheet_end(sheet);
}

struct tp_key tp_by_operator(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    bool by_kernel = !row->key.op || tp_is_fused(&row->key);
    return by_kernel ? (struct tp_key){.kernel = row->key.kernel} : (struct tp_key){.op = row->key.op};
}

const char *tp_shapes_text(const struct tp_facts *inputs)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; inputs && i < inputs->count; i++) {
        const char *tensor = inputs->items[i].value;
        int type = (int)strcspn(tensor, "[");
        if (!i || strncmp(tensor, inputs->items[i - 1].value, (size_t)type + 1) != 0)
            tp_buffer_printf(&text, "%s%.*s", i ? ", " : "", type, tensor);
        tp_buffer_printf(&text, " %.*s", (int)strcspn(tensor + type, ":"), tensor + type);
    }
    return tp_buffer_temporary(&text);
}

void tp_lines_json(struct tp_json *json, const struct tp_facts *lines)
{
    TP_JSON_ARRAY(json, "fused_lines")
        for (size_t i = 0; lines && i < lines->count; i++)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "place", lines->items[i].name);
                tp_json_string(json, "source", lines->items[i].value);
            }
}
