#include "converters/report/operator_view.h"

#include "converters/knowledge/naming.h"

#include <math.h>

// A row has a rate if the work of this much of its time is known.
#define RATED_SHARE 0.5
// Of all time. A lesser part of a row is not worth a line.
#define NOTABLE_PART 0.005

static char *steps_text(const struct tp_operator_profile *profile)
{
    const struct tp_operator_coverage *example = &profile->example->operators;
    struct tp_buffer text = {0};
    tp_buffer_printf(&text, "%sstep%s ", example->warm_up ? "warm-up " : "", example->steps > 1 ? "s" : "");
    for (size_t i = 0; i < example->listed_steps; i++)
        tp_buffer_printf(&text, "%s%u",
                         !i                               ? ""
                         : (double)i + 1 < example->steps ? ", "
                                                          : " and ",
                         example->step_numbers[i]);
    if (example->steps > (double)example->listed_steps)
        tp_buffer_printf(&text, " and %.0f more", example->steps - (double)example->listed_steps);
    if (profile->processes > 1)
        tp_buffer_printf(&text, " of one process, and those of %zu more", profile->processes - 1);
    return tp_buffer_take(&text);
}

bool tp_operator_preface(const struct tp_report *report, struct tp_page *page)
{
    const struct tp_operator_profile *profile = &report->operators;
    if (!profile->example) {
        tp_page_line(page, TP_STYLE_PLAIN,
                     "No operators were recorded%s. They need the ops collector and PyTorch 2.6 or later, or "
                     "the nvtx collector and JAX.",
                     report->selection[0] ? " in the selection" : "");
        return false;
    }
    char *steps = steps_text(profile);
    struct tp_figure time = tp_duration_figure(profile->all.sum.ns);
    if (profile->steps > 0)
        tp_page_line(page, TP_STYLE_PLAIN, "One step's %s of GPU time, from %s%s", time.text, steps,
                     profile->example->operators.warm_up ? ": no steady step has operators" : "");
    else
        tp_page_line(page, TP_STYLE_PLAIN, "The %s of GPU time that ran while operators were recorded",
                     time.text);
    free(steps);
    return true;
}

void tp_operator_closing(const struct tp_report *report, size_t hidden, double hidden_ns,
                         struct tp_page *page)
{
    const struct tp_operator_profile *profile = &report->operators;
    const struct tp_measures *all = &profile->all.sum;
    const struct tp_gpu_peak *peak = profile->peak;
    if (hidden)
        tp_page_line(page, TP_STYLE_FAINT,
                     "%zu more, with %s of the time. 'tpagent report --top 0' shows all.", hidden,
                     tp_share_figure(hidden_ns, all->ns).text);
    if (all->flops_ns + all->bytes_ns <= 0)
        return;
    if (peak)
        tp_page_line(page, TP_STYLE_FAINT,
                     "Rates are derived from shapes. Published peaks of the %s: %g TFLOP/s in 16 bits, %g in "
                     "float32, %g TB/s.",
                     profile->gpu_model, peak->teraflops_16_bit, peak->teraflops_float32, peak->terabytes);
    else
        tp_page_line(page, TP_STYLE_FAINT, "Rates are derived from shapes. No peak is known for %s.",
                     profile->gpu_model ? profile->gpu_model : "these GPUs");
}

// cells has the label, then one for calls, three for phases and four more. Leaves out those not wanted.
static struct tp_table_row *add_cells(struct tp_operator_columns *columns, const char *const cells[static 9])
{
    const struct tp_measures *all = &columns->report->operators.all.sum;
    bool phases = columns->phases && all->phase_ns[TP_PHASE_BACKWARD] > 0;
    bool rates = all->flops_ns + all->bytes_ns > 0;
    const bool wanted[] = {true,
                           !columns->phases,
                           phases,
                           phases && all->phase_ns[TP_PHASE_RECOMPUTATION] > 0,
                           phases,
                           true,
                           true,
                           rates,
                           rates && columns->report->operators.peak};
    const char *kept[TP_COUNT(wanted) + 1] = {0};
    for (size_t i = 0, count = 0; i < TP_COUNT(wanted); i++)
        if (wanted[i])
            kept[count++] = cells[i];
    return tp_text_row(&columns->table, kept);
}

void tp_operator_headings(struct tp_operator_columns *columns, const char *heading)
{
    add_cells(columns, (const char *[]){heading, "Calls", "Forward", "Recomputed", "Backward", "Total",
                                        "Share", "Rate", "Of peak"});
}

static struct tp_figure phase_figure(const struct tp_measures *effort, enum tp_model_phase phase)
{
    return effort->phase_ns[phase] > 0 ? tp_duration_figure(effort->phase_ns[phase]) : (struct tp_figure){""};
}

struct tp_table_row *tp_operator_cells(struct tp_operator_columns *columns, const char *label, size_t indent,
                                       const struct tp_measures *effort)
{
    double ns = effort->ns;
    bool computes = effort->flops_ns >= effort->bytes_ns;
    struct tp_rate rate = computes ? tp_flop_rate(effort) : tp_byte_rate(effort);
    bool rated = rate.per_second > 0 && fmax(effort->flops_ns, effort->bytes_ns) >= RATED_SHARE * ns;
    struct tp_figure of_peak = {""};
    if (rated && !isnan(rate.of_peak))
        snprintf(of_peak.text, sizeof of_peak.text, "%.0f%%", 100 * rate.of_peak);
    struct tp_table_row *row = add_cells(
        columns,
        (const char *[]){
            label, effort->calls > 0 ? tp_mean_count_figure(effort->calls).text : "",
            phase_figure(effort, TP_PHASE_FORWARD).text, phase_figure(effort, TP_PHASE_RECOMPUTATION).text,
            phase_figure(effort, TP_PHASE_BACKWARD).text, tp_duration_figure(ns).text,
            tp_share_figure(ns, columns->report->operators.all.sum.ns).text,
            rated ? tp_amount_figure(rate.per_second, computes ? "FLOP/s" : "B/s").text : "", of_peak.text});
    row->indent = indent;
    return row;
}

void tp_operator_parts(struct tp_operator_columns *columns, const struct tp_operator_group *group,
                       tp_grouping *key_of, size_t most)
{
    const struct tp_operator_profile *profile = &columns->report->operators;
    struct tp_operator_groups parts = tp_group_operators(profile->names, group, key_of);
    double least_ns = most == SIZE_MAX ? 0 : NOTABLE_PART * profile->all.sum.ns;
    for (size_t i = 0, shown = 0; i < parts.list.count && shown < most; i++) {
        const struct tp_key *key = &parts.list.items[i].key;
        char *shapes = tp_shapes_text(key->inputs);
        const char *label = key->kernel ? key->kernel : key->op ? key->op : key->scope ? key->scope : shapes;
        if (label[0] && parts.list.items[i].sum.ns >= least_ns) {
            struct tp_table_row *row = tp_operator_cells(columns, label, 2, &parts.list.items[i].sum);
            row->is_kernel = key->kernel != NULL;
            row->style = TP_STYLE_FAINT;
            shown++;
        }
        free(shapes);
    }
    tp_operator_groups_release(&parts);
}

struct tp_key tp_by_operator(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    bool by_kernel = !row->key.op || tp_is_fused(&row->key);
    return by_kernel ? (struct tp_key){.kernel = row->key.kernel} : (struct tp_key){.op = row->key.op};
}

char *tp_shapes_text(const struct tp_facts *inputs)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; inputs && i < inputs->count; i++) {
        const char *tensor = inputs->items[i].value;
        int type = (int)strcspn(tensor, "[");
        if (!i || strncmp(tensor, inputs->items[i - 1].value, (size_t)type + 1) != 0)
            tp_buffer_printf(&text, "%s%.*s", i ? ", " : "", type, tensor);
        tp_buffer_printf(&text, " %.*s", (int)strcspn(tensor + type, ":"), tensor + type);
    }
    return tp_buffer_take(&text);
}

const struct tp_facts *tp_fused_lines(struct tp_names *names, const struct tp_operator_group *group)
{
    TP_ARRAY(struct tp_fact) lines = {0};
    struct tp_map seen = {0};
    for (size_t i = 0; i < group->rows.count; i++) {
        const struct tp_facts *own = group->rows.items[i]->key.lines;
        for (size_t k = 0; own && k < own->count; k++)
            if (tp_map_add(&seen, own->items[k].name, strlen(own->items[k].name)))
                TP_PUSH(lines, own->items[k]);
    }
    const struct tp_facts *facts = tp_sorted_lines(names, lines.items, lines.count);
    tp_map_release(&seen);
    free(lines.items);
    return facts;
}

void tp_effort_json(struct tp_json *json, const struct tp_report *report, const struct tp_measures *effort)
{
    const struct tp_measures *figures = effort;
    struct tp_rate flops = tp_flop_rate(effort), bytes = tp_byte_rate(effort);
    tp_json_double(json, "calls", figures->calls);
    tp_json_double(json, "runs", figures->count);
    tp_json_double(json, "total_ns", figures->ns);
    tp_json_double(json, "share", tp_ratio(figures->ns, report->operators.all.sum.ns));
    tp_json_object(json, "phase_ns");
    for (size_t phase = 0; phase < TP_MODEL_PHASES; phase++)
        if (effort->phase_ns[phase] > 0)
            tp_json_double(json, tp_model_phase_names[phase], effort->phase_ns[phase]);
    tp_json_end_object(json);
    const struct {
        const char *key;
        double value;
    } derived[] = {{"flops", figures->flops},        {"masked_flops", figures->masked_flops},
                   {"flops_ns", effort->flops_ns},   {"flops_per_s", flops.per_second},
                   {"flops_of_peak", flops.of_peak}, {"bytes", figures->bytes},
                   {"bytes_ns", effort->bytes_ns},   {"bytes_per_s", bytes.per_second},
                   {"bytes_of_peak", bytes.of_peak}};
    tp_json_object(json, "derived");
    for (size_t i = 0; i < TP_COUNT(derived); i++)
        if (derived[i].value > 0)
            tp_json_double(json, derived[i].key, derived[i].value);
    tp_json_end_object(json);
}

void tp_lines_json(struct tp_json *json, const struct tp_facts *lines)
{
    tp_json_array(json, "fused_lines");
    for (size_t i = 0; lines && i < lines->count; i++) {
        tp_json_object(json, NULL);
        tp_json_string(json, "place", lines->items[i].name);
        tp_json_string(json, "source", lines->items[i].value);
        tp_json_end_object(json);
    }
    tp_json_end_array(json);
}

void tp_work_cells(struct tp_sheet *sheet, const struct tp_report *report, const struct tp_measures *work,
                   bool phases)
{
    if (sheet->json) {
        tp_effort_json(sheet->json, report, work);
        return;
    }
    struct tp_operator_columns columns = {.report = report, .phases = phases};
    tp_operator_headings(&columns, "");
    tp_operator_cells(&columns, "", 0, work);
    struct tp_table_row *rows = columns.table.rows.items;
    for (size_t i = 0; rows[0].cells[i]; i++) {
        const char *heading = tp_temporary(rows[0].cells[i]), *words = tp_temporary(rows[1].cells[i]);
        tp_sheet_figure(sheet, i ? heading : NULL, NULL, 0, words);
    }
    free(rows);
}
