#include "converters/formats/table/events.h"

#include "converters/formats/context/describe.h"
#include "converters/knowledge/naming.h"
#include "converters/report/report.h"
#include "converters/steps/step_finder.h"
#include "converters/trace/join.h"
#include "converters/trace/trace.h"

struct table {
    struct tp_cells cells;
    const struct tp_process *process;
    // These last for a segment.
    struct tp_names *names;
    size_t step_hint;
};

static struct tp_cells *begin_row(struct table *table, uint64_t start_ns, uint64_t duration_ns)
{
    struct tp_cells *cells = &table->cells;
    tp_buffer_text(cells->out, cells->syntax->row_start);
    cells->at_start = true;
    tp_process_cells(cells, table->process);
    tp_number_cell(cells, "start_ns", true, tp_run_ns(table->process, start_ns));
    tp_number_cell(cells, "duration_ns", true, (int64_t)duration_ns);
    return cells;
}

// Ends the row with who asked, and in which step. A site's slot is its user's frame.
static void end_row(struct table *table, struct tp_site *site, const struct tp_range *range,
                    uint64_t asked_ns)
{
    struct tp_cells *cells = &table->cells;
    const struct tp_step *step = tp_step_at(&table->process->steps, asked_ns, &table->step_hint);
    if (site && !site->slot)
        site->slot = (void *)tp_user_call(tp_site_stack(table->names, site));
    tp_number_cell(cells, "thread", site, site ? site->facts->thread : 0);
    tp_text_cell(cells, "call", site ? site->facts->call : NULL);
    tp_call_cells(cells, site ? site->slot : NULL);
    tp_range_cell(cells, range);
    tp_number_cell(cells, "step", step, step ? step->number : 0);
    tp_buffer_text(cells->out, cells->syntax->row_end);
}

static void write_copy(void *state, const struct tp_transfer *transfer)
{
    struct tp_cells *cells = begin_row(state, transfer->start_ns, transfer->duration_ns);
    tp_number_cell(cells, "device", true, transfer->device);
    tp_number_cell(cells, "stream", true, transfer->stream);
    tp_text_cell(cells, "kind", tp_transfer_kind_names[transfer->kind]);
    tp_number_cell(cells, "copies", true, (int64_t)(1 + transfer->further_copies));
    tp_number_cell(cells, "bytes", true, (int64_t)transfer->bytes);
    tp_text_cell(cells, "host_memory", tp_host_memory_name(transfer->host_memory));
    tp_number_cell(cells, "graph", transfer->graph, transfer->graph);
    end_row(state, transfer->site, transfer->range, transfer->start_ns - transfer->queued_ns);
}

static void write_wait(void *state, const struct tp_timed_call *call)
{
    begin_row(state, call->start_ns, call->duration_ns);
    end_row(state, call->site, call->range, call->start_ns);
}

static void write_step(struct table *table, const struct tp_step *step)
{
    struct tp_cells *cells = begin_row(table, step->start_ns, step->end_ns - step->start_ns);
    tp_number_cell(cells, "step", true, step->number);
    tp_flag_cell(cells, "warm_up", true, step->warm_up);
    tp_flag_cell(cells, "timed", true, tp_step_is_timed(&table->process->steps, step) && !step->slowed);
    tp_flag_cell(cells, "recorded", true, step->observed);
    tp_flag_cell(cells, "has_operators", true, step->has_operators);
    tp_buffer_text(cells->out, cells->syntax->row_end);
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct table *table = state;
    *table = (struct table){table->cells, segment->process, .names = tp_names_new()};
}

static void end_segment(void *state, struct tp_segment *segment)
{
    (void)segment;
    tp_names_free(((struct table *)state)->names);
}

// A row about nothing, of which only the names are written.
static void write_header(struct table table, enum tp_export_table kind)
{
    table.cells.names_only = true;
    if (kind == TP_EXPORT_COPIES)
        write_copy(&table, &(struct tp_transfer){0});
    else if (kind == TP_EXPORT_WAITS)
        write_wait(&table, &(struct tp_timed_call){0});
    else
        write_step(&table, &(struct tp_step){0});
}

void tp_write_event_table(struct tp_trace *trace, enum tp_export_table kind, struct tp_cells cells)
{
    struct table table = {cells, .process = &tp_no_process};
    const struct tp_consumer consumer = {.begin_segment = begin_segment,
                                         .transfer = kind == TP_EXPORT_COPIES ? write_copy : NULL,
                                         .timed_call = kind == TP_EXPORT_WAITS ? write_wait : NULL,
                                         .end_segment = end_segment};
    if (cells.syntax->has_header)
        write_header(table, kind);
    tp_find_all_steps(trace);
    // Even for steps, since the join counts the losses that the command warns of.
    tp_join(trace, &consumer, &table);
    for (size_t p = 0; kind == TP_EXPORT_STEPS && p < trace->processes.count; p++) {
        table.process = trace->processes.items[p];
        for (size_t i = 0; i < table.process->steps.list.count; i++) {
            const struct tp_step *step = &table.process->steps.list.items[i];
            if (tp_selects_period(&trace->selection, table.process, step->start_ns, step->end_ns - 1))
                write_step(&table, step);
        }
    }
}
