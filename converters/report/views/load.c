// By kind and size of step. The text begins with what a request and a token cost in each kind.
#include "converters/report/view.h"

// The steps of one kind and about one size.
struct size {
    const struct tp_kind_profile *kind;
    struct tp_key key;
    // The summary's rows, which are finer.
    struct tp_table parts;
    double ns;
};

typedef TP_ARRAY(struct size) size_list;

// The text has only the columns for which some step has a figure.
struct columns {
    bool units[TP_LOAD_UNITS];
    bool blocks;
    bool padding;
    bool graphs;
};

static struct columns columns_of(const struct tp_report *report)
{
    struct columns columns = {0};
    TP_EACH(kind, report->kinds.list) {
        for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
            columns.units[unit] |= !isnan(kind->load.mean[unit]);
        columns.padding |= !isnan(kind->load.padding);
        columns.graphs |= kind->load.replays > 0;
        TP_EACH(row, kind->steps.loads.rows)
            columns.blocks |= row->key.blocks && !row->key.graph;
    }
    return columns;
}

static const char *cost_text(const struct tp_fitted_cost *cost)
{
    if (cost->ns > cost->error_ns)
        return tp_text("%s +-%s", tp_duration_figure(cost->ns).text, tp_duration_figure(cost->error_ns).text);
    // More work takes no less time, so something else varied with it.
    if (cost->ns + cost->error_ns <= 0)
        return "cannot tell";
    return tp_text("under %s", tp_duration_figure(cost->ns + cost->error_ns).text);
}

static void cost_cell(struct tp_sheet *sheet, const char *heading, const struct tp_fitted_cost *cost)
{
    const char *untold = cost->state == TP_FIT_ABSENT ? "-" : "cannot tell";
    tp_sheet_figure(sheet, heading, NULL, 0, cost->state == TP_FIT_KNOWN ? cost_text(cost) : untold);
}

// What is known of the units that cannot be told apart, or NULL.
static const char *joint_text(const struct tp_load_fit *fit)
{
    const char *followers = "", *text = "";
    for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
        if (fit->units[unit].state == TP_FIT_FOLLOWS)
            followers = tp_concat(followers, " and ", tp_text("%ss", tp_load_unit_names[unit]));
    for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
        if (fit->units[unit].state == TP_FIT_JOINT)
            text = tp_concat(text, "; ",
                             tp_text("a %s with its %s: %s", tp_load_unit_names[unit], followers,
                                     cost_text(&fit->units[unit])));
    return text[0] ? tp_text("%s, as they vary together", text) : NULL;
}

static void describe_fits(struct tp_sheet *sheet, const struct tp_report *report,
                          const struct columns *columns)
{
    bool has_units = memchr(columns->units, true, sizeof columns->units);
    TP_EACH(kind, report->kinds.list) {
        if (!has_units && !columns->graphs)
            break;
        tp_sheet_row(sheet);
        tp_sheet_text(sheet, has_units ? "Fitted cost" : "Kind of step", NULL, kind->steps.kind);
        if (has_units)
            cost_cell(sheet, "A step", &kind->fit.step);
        for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
            if (columns->units[unit])
                cost_cell(sheet, tp_text("A %s", tp_load_unit_names[unit]), &kind->fit.units[unit]);
        tp_sheet_share(sheet, has_units ? "Misfit" : NULL, NULL, kind->fit.misfit);
        tp_sheet_share(sheet, columns->padding ? "Padding" : NULL, NULL, kind->load.padding);
        tp_sheet_share(sheet, columns->graphs ? "Outside graphs" : NULL, NULL, kind->load.outside_graphs);
        sheet->row.remark = joint_text(&kind->fit);
        if (kind->fit.outside_graphs.state == TP_FIT_KNOWN)
            sheet->row.details[0] =
                tp_text("running outside graphs: %s", cost_text(&kind->fit.outside_graphs));
    }
    sheet->notes[0] = has_units
                          ? "Costs are fitted to the steps without their stalls, and have 95% ranges."
                          : "No mark gives the steps' sizes, so their costs cannot be fitted. tpagent.step() "
                            "can give them.";
    tp_sheet_end(sheet);
    tp_page_blank(sheet->page);
    tp_sheet_begin(sheet, NULL);
}

static void add_sizes(size_list *sizes, const struct tp_kind_profile *kind)
{
    size_t first = sizes->count;
    TP_SCOPED(tp_table) known = {0};
    TP_EACH(row, kind->steps.loads.rows) {
        struct tp_key key = tp_leading_size(&row->key);
        size_t position = first + tp_table_position(&known, &key);
        struct size *size = position < sizes->count ? &sizes->items[position] : TP_APPEND(*sizes);
        size->kind = kind;
        size->key = key;
        size->ns += row->sum.ns;
        tp_table_add(&size->parts, &row->key, row);
    }
}

static void describe_graphs(struct tp_sheet *sheet, const struct size *size,
                            const struct tp_load_figures *load, bool has_columns)
{
    TP_SCOPED(tp_table) graphs = tp_table_by(&size->parts, TP_BY(graph));
    TP_SORT_BY(graph, graphs.rows, -graph->sum.steps);
    struct tp_phrases names = {0};
    TP_EACH(graph, graphs.rows)
        if (graph->key.graph)
            tp_add_phrase(&names, graph->key.graph == TP_SEVERAL_GRAPHS
                                      ? TP_OVERFLOW_NAME
                                      : tp_text("graph %" PRIu64, graph->key.graph - 1));
    const char *text = names.count ? tp_first_few(&names, 1) : isnan(load->replays) ? "-" : "none";
    tp_sheet_figure(sheet, has_columns ? "First graph" : NULL, NULL, 0, text);
    tp_sheet_figure(sheet, has_columns ? "Replays" : NULL, "replays", load->replays,
                    isnan(load->replays) ? "-" : tp_mean_count_figure(load->replays).text);
    tp_sheet_share(sheet, NULL, "outside_graphs", load->outside_graphs);
    if (names.count && load->outside_graphs > 0)
        sheet->row.details[0] =
            tp_text("%s of them ran outside graphs", tp_share_figure(load->outside_graphs, 1).text);
    if (sheet->json)
        TP_JSON_ARRAY(sheet->json, "graphs")
            TP_EACH(name, names)
                tp_json_string(sheet->json, NULL, *name);
}

static void describe_time(struct tp_sheet *sheet, const struct size *size)
{
    // Steps that a window slowed give the time only if there are no others.
    TP_SCOPED(tp_table) times = tp_table_by(&size->parts, TP_BY(slowed));
    TP_SORT_BY(row, times.rows, row->key.slowed);
    const struct tp_row *steps = times.rows.items;
    size_t gpus = size->kind->steps.gpus;
    tp_sheet_count(sheet, "Steps", "count", (steps->stats.count + gpus - 1) / gpus);
    tp_sheet_mean_duration(sheet, "Mean", "mean_ns", tp_stats_mean(&steps->stats));
    tp_sheet_duration(sheet, "p50", "p50_ns", tp_stats_quantile(&steps->stats, 0.5));
    tp_sheet_duration(sheet, NULL, "p99_ns", tp_stats_quantile(&steps->stats, 0.99));
    sheet->row.details[1] = steps->key.slowed ? "timed only in windows, which slow the steps" : NULL;
    if (sheet->json)
        tp_json_bool(sheet->json, "slowed", steps->key.slowed);
}

static void describe_size(struct tp_sheet *sheet, const struct size *size, const struct columns *columns)
{
    static const char *const headings[TP_LOAD_UNITS] = {"Requests", "Samples", "Tokens"};
    struct tp_load_figures load = tp_load_figures_of(&size->parts);
    const char *kind = size->kind->steps.kind, *input = NULL;
    TP_EACH(part, size->parts.rows)
        input = input ? input : part->key.detail;
    tp_sheet_text(sheet, "Steps by size", NULL, tp_text("%s%s", kind, tp_prefixed(", such as ", input)));
    tp_sheet_text(sheet, NULL, "kind", kind);
    tp_sheet_text(sheet, NULL, "input", input);
    if (input)
        sheet->notes[1] = "A shape is what the model's first layer was given in one step of that size.";
    for (size_t unit = 0; unit < TP_LOAD_UNITS; unit++)
        tp_sheet_figure(sheet, columns->units[unit] ? headings[unit] : NULL,
                        tp_text("%ss", tp_load_unit_names[unit]), load.mean[unit],
                        isnan(load.mean[unit]) ? "-" : tp_mean_count_figure(load.mean[unit]).text);
    uint64_t blocks = size->key.blocks;
    tp_sheet_figure(sheet, columns->blocks ? "Thread blocks" : NULL, "most_blocks",
                    blocks ? (double)blocks : NAN,
                    blocks ? tp_text("up to %s", tp_count_figure(blocks).text) : "-");
    describe_time(sheet, size);
    tp_sheet_mean_duration(sheet, "Compute", "compute_ns", load.compute_ns);
    tp_sheet_share(sheet, columns->padding ? "Padding" : NULL, "padding", load.padding);
    describe_graphs(sheet, size, &load, columns->graphs);
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    TP_FREED size_list sizes = {0};
    TP_EACH(kind, report->kinds.list)
        add_sizes(&sizes, kind);
    if (!sizes.count) {
        tp_page_line(sheet->page, TP_STYLE_PLAIN, "%s",
                     report->steps.has_steps ? "No sizes: the input does not hold them."
                                             : "No steps. --step and tpagent.step() can name them.");
        return;
    }
    struct columns columns = columns_of(report);
    if (!sheet->json)
        describe_fits(sheet, report, &columns);
    TP_SORT_BY(size, sizes, -size->ns);
    size_list shown = {sizes.items, .count = sheet->top ? TP_MIN(sheet->top, sizes.count) : sizes.count};
    if (shown.count < sizes.count)
        sheet->notes[0] = tp_text("%zu more, which take less time. 'tpagent report --top 0' shows all.",
                                  sizes.count - shown.count);
    // A graph's id says nothing of its size, so those go by their compute.
    TP_SORT_BY(size, shown, size->key.graph ? tp_load_figures_of(&size->parts).compute_ns : 0);
    TP_SORT_BY(size, shown, size->key.tokens + size->key.samples + size->key.requests + size->key.blocks);
    TP_SORT_BY(size, shown, size->kind - report->kinds.list.items);
    TP_EACH(size, shown) {
        tp_sheet_row(sheet);
        describe_size(sheet, size, &columns);
    }
    TP_EACH(size, sizes)
        tp_table_release(&size->parts);
}

const struct tp_view tp_view_load = {.describe = describe};
