// Collectives, sends and receives, by what they move and where they were asked for.
#include "converters/knowledge/nccl.h"
#include "converters/report/view.h"

// Summed over the ranks.
struct row {
    const Tpagent__CollectiveTotal *example;
    // "" if they have several.
    const char *module;
    uint64_t count;
    uint64_t bytes;
    uint64_t total_ns;
    struct tp_matched_operations matched;
};

static void add_total(struct tp_map *rows, const Tpagent__CollectiveTotal *total,
                      struct tp_matched_operations matched)
{
    TP_FREED char *key = tp_sprintf("%d %d %u %" PRIu64 " %d %s", total->function, total->data_type,
                                    total->group_size, total->size, total->grouped, total->place);
    struct row *row = tp_map_value(rows, key, strlen(key), sizeof *row);
    row->example = total;
    if (total->module[0])
        row->module = !row->module || strcmp(row->module, total->module) == 0 ? total->module : "";
    row->count += total->count;
    row->bytes += total->bytes;
    row->total_ns += total->total_ns;
    row->matched.count += matched.count;
    row->matched.total_ns += matched.total_ns;
    row->matched.waiting_ns += matched.waiting_ns;
}

// Both are NAN where no operation was matched across ranks.
static double waiting_share(const struct row *row)
{
    if (row->matched.total_ns <= 0 || tp_has_root(row->example->function))
        return NAN;
    return row->matched.waiting_ns / row->matched.total_ns;
}

static double bus_bytes_per_second(const struct row *row)
{
    const Tpagent__CollectiveTotal *example = row->example;
    double transfer_ns = (row->matched.total_ns - row->matched.waiting_ns) / row->matched.count;
    // A kernel's time says nothing of one of several operations in it.
    if (example->grouped || !example->size)
        return NAN;
    return 1e9 * example->size * tp_bus_factor(example->function, example->group_size) / transfer_ns;
}

static void describe_row(struct tp_sheet *sheet, const struct row *row, double whole_ns)
{
    const Tpagent__CollectiveTotal *example = row->example;
    const char *function = tp_nccl_function_name(example->function);
    const char *type = tp_nccl_type_name(example->data_type);
    double rate = bus_bytes_per_second(row);
    tp_sheet_text(sheet, "Collective", NULL,
                  tp_text("%s%s, %u ranks", function, tp_prefixed(" ", type), example->group_size));
    tp_sheet_text(sheet, NULL, "function", function);
    tp_sheet_text(sheet, NULL, "type", type);
    tp_sheet_count(sheet, NULL, "group_size", example->group_size);
    if (example->size || !row->bytes)
        tp_sheet_bytes(sheet, "Size", "size", example->size);
    else
        tp_sheet_figure(sheet, "Size", "size", NAN, "various");
    tp_sheet_text(sheet, NULL, "place", tp_unless_empty(example->place));
    tp_sheet_text(sheet, NULL, "module", tp_unless_empty(row->module));
    tp_sheet_count(sheet, "Count", "count", row->count);
    tp_sheet_bytes(sheet, NULL, "bytes", row->bytes);
    tp_sheet_duration(sheet, "Total", "total_ns", row->total_ns);
    tp_sheet_part(sheet, "Share", NULL, row->total_ns, whole_ns);
    tp_sheet_share(sheet, "Waiting", "waiting_share", waiting_share(row));
    tp_sheet_figure(sheet, "Bus bandwidth", "bus_bytes_per_second", rate,
                    isfinite(rate) ? tp_amount_figure(rate, "B/s").text : "-");
    if (example->place[0])
        sheet->row.details[0] = tp_text("in %s%s", example->place, tp_prefixed(", for ", row->module));
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    TP_SCOPED(tp_map) rows = {0};
    double whole_ns = 0;
    TP_EACH(member, report->ranks.lateness.members) {
        const Tpagent__JobPart *job = member->process->job;
        for (size_t k = 0; job && k < job->n_collectives; k++) {
            if (!job->collectives[k]->count)
                continue;
            add_total(&rows, job->collectives[k], member->operations[k]);
            whole_ns += job->collectives[k]->total_ns;
        }
    }
    // Nothing is looked up after this.
    TP_SORT_BY(entry, rows.entries, ((struct row *)entry->value)->example->function,
               ((struct row *)entry->value)->example->place);
    TP_SORT_BY(entry, rows.entries, -(long double)((struct row *)entry->value)->total_ns);
    TP_EACH(entry, rows.entries)
        if (tp_sheet_top_row(sheet, 0))
            describe_row(sheet, entry->value, whole_ns);
    if (sheet->hidden)
        sheet->notes[0] = tp_text("%zu more. 'tpagent report --top 0' shows all.", sheet->hidden);
    if (rows.entries.count)
        sheet->notes[1] = "Summed over the ranks. Waiting and bandwidth are from a sample of steady "
                          "operations, matched across ranks.";
    else
        tp_page_line(sheet->page, TP_STYLE_PLAIN,
                     "No collective was recorded. That takes the nccl collector, and NCCL 2.27 or later.");
}

const struct tp_view tp_view_collective = {.describe = describe, .lacks_kernels = true};
