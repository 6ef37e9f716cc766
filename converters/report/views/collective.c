// Collectives, sends and receives, by what they move and where they were asked for.
#include "converters/knowledge/nccl.h"
#include "converters/report/json_parts.h"
#include "converters/report/view.h"
#include "converters/util/units.h"

#include <inttypes.h>
#include <math.h>

// Summed over the ranks.
struct row {
    const Tpagent__CollectiveTotal *example;
    const char *module;
    uint64_t count;
    uint64_t bytes;
    uint64_t total_ns;
    struct tp_matched_operations matched;
};

struct rows {
    TP_ARRAY(struct row *) list;
    struct tp_map by_key;
    double total_ns;
};

static void add_total(struct rows *rows, const Tpagent__CollectiveTotal *total,
                      struct tp_matched_operations matched)
{
    char *key = tp_sprintf("%d %d %u %" PRIu64 " %d %s", total->function, total->data_type, total->group_size,
                           total->size, total->grouped, total->place);
    struct tp_map_entry *entry = tp_map_put_text(&rows->by_key, key);
    free(key);
    if (!entry->value) {
        entry->value = tp_memdup(&(struct row){.example = total}, sizeof(struct row));
        TP_PUSH(rows->list, entry->value);
    }
    struct row *row = entry->value;
    if (total->module[0])
        row->module = !row->module || strcmp(row->module, total->module) == 0 ? total->module : "";
    row->count += total->count;
    row->bytes += total->bytes;
    row->total_ns += total->total_ns;
    row->matched.count += matched.count;
    row->matched.total_ns += matched.total_ns;
    row->matched.waiting_ns += matched.waiting_ns;
    rows->total_ns += (double)total->total_ns;
}

static int by_falling_time(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    int order = TP_COMPARE(b->total_ns, a->total_ns);
    order = order ? order : TP_COMPARE(a->example->function, b->example->function);
    return order ? order : strcmp(a->example->place, b->example->place);
}

static struct rows rows_of(const struct tp_report *report)
{
    struct rows rows = {0};
    const struct tp_waits *waits = &report->ranks.lateness.waits;
    for (size_t i = 0; i < waits->count; i++) {
        const Tpagent__JobPart *job = waits->members[i].process->job;
        for (size_t k = 0; job && k < job->n_collectives; k++)
            if (job->collectives[k]->count)
                add_total(&rows, job->collectives[k], waits->members[i].operations[k]);
    }
    TP_SORT(rows.list, by_falling_time);
    return rows;
}

static void release(struct rows *rows)
{
    tp_map_free(&rows->by_key, free);
    free((void *)rows->list.items);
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
    double transfer_ns = (row->matched.total_ns - row->matched.waiting_ns) / row->matched.count;
    // A kernel's time says nothing of one of several operations in it.
    if (row->example->grouped || !row->example->size)
        return NAN;
    return 1e9 * (double)row->example->size *
           tp_bus_factor(row->example->function, row->example->group_size) / transfer_ns;
}

static void add_row(struct tp_text_table *table, const struct row *row, double whole_ns)
{
    const Tpagent__CollectiveTotal *example = row->example;
    const char *type = tp_nccl_type_name(example->data_type);
    char *label = tp_sprintf("%s%s%s, %u ranks", tp_nccl_function_name(example->function), type ? " " : "",
                             type ? type : "", example->group_size);
    double rate = bus_bytes_per_second(row);
    struct tp_table_row *line = tp_text_row(
        table, (const char *[]){
                   label, example->size || !row->bytes ? tp_bytes_figure(example->size).text : "various",
                   tp_count_figure(row->count).text, tp_duration_figure((double)row->total_ns).text,
                   tp_share_figure((double)row->total_ns, whole_ns).text,
                   isnan(waiting_share(row)) ? "-" : tp_share_figure(waiting_share(row), 1).text,
                   isfinite(rate) ? tp_amount_figure(rate, "B/s").text : "-", NULL});
    bool has_module = row->module && row->module[0];
    if (example->place[0])
        line->details[0] = tp_sprintf("in %s%s%s", example->place, has_module ? ", for " : "",
                                      has_module ? row->module : "");
    free(label);
}

static void write_text(const struct tp_report *report, size_t top, struct tp_page *page)
{
    struct rows rows = rows_of(report);
    if (rows.list.count) {
        struct tp_text_table table = {0};
        tp_text_row(&table, (const char *[]){"Collective", "Size", "Count", "Total", "Share", "Waiting",
                                             "Bus bandwidth", NULL});
        for (size_t i = 0; i < TP_MIN(rows.list.count, top); i++)
            add_row(&table, rows.list.items[i], rows.total_ns);
        tp_page_table(page, &table);
        if (rows.list.count > top)
            tp_page_line(page, TP_STYLE_FAINT, "%zu more. 'tpagent report --top 0' shows all.",
                         rows.list.count - top);
        tp_page_line(page, TP_STYLE_FAINT,
                     "Summed over the ranks. Waiting and bandwidth are from a sample of steady operations, "
                     "matched across ranks.");
    } else {
        tp_page_line(page, TP_STYLE_PLAIN,
                     "No collective was recorded. That takes the nccl collector, and NCCL 2.27 or later.");
    }
    release(&rows);
}

static void write_json(const struct tp_report *report, struct tp_json *json)
{
    struct rows rows = rows_of(report);
    for (size_t i = 0; i < rows.list.count; i++) {
        const struct row *row = rows.list.items[i];
        const Tpagent__CollectiveTotal *example = row->example;
        tp_json_object(json, NULL);
        tp_json_string(json, "function", tp_nccl_function_name(example->function));
        tp_json_string(json, "type", tp_nccl_type_name(example->data_type));
        tp_json_uint(json, "group_size", example->group_size);
        if (example->size || !row->bytes)
            tp_json_uint(json, "size", example->size);
        else
            tp_json_null(json, "size");
        tp_json_string(json, "place", example->place[0] ? example->place : NULL);
        tp_json_string(json, "module", row->module && row->module[0] ? row->module : NULL);
        tp_json_uint(json, "count", row->count);
        tp_json_uint(json, "bytes", row->bytes);
        tp_json_uint(json, "total_ns", row->total_ns);
        tp_json_figure(json, "waiting_share", waiting_share(row));
        tp_json_figure(json, "bus_bytes_per_second", bus_bytes_per_second(row));
        tp_json_end_object(json);
    }
    release(&rows);
}

const struct tp_view tp_view_collective = {.text = write_text, .json = write_json, .lacks_kernels = true};
