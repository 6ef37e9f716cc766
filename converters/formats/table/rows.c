// Each column is named where its cell is written. The header is a row about nothing, of which only those
// names come out, so the two cannot disagree.
//
// Most cells of a kernel run depend on one dictionary entry, such as its site. They are spelled once in a
// segment, and then copied from that entry's slot.
#include "converters/formats/table/rows.h"

#include "converters/formats/context/describe.h"
#include "converters/formats/context/first_look.h"
#include "converters/knowledge/naming.h"
#include "converters/steps/step_finder.h"
#include "converters/util/json.h"

struct known_site {
    struct tp_place place;
    void *line_slot;
    void *library_slot;
};

struct table {
    struct tp_describer describer;
    const struct tp_table_syntax *syntax;
    struct tp_output *output;
    // The output's buffer, or scratch.
    struct tp_buffer *out;
    struct tp_buffer scratch;
    bool is_header;
    bool is_first_cell;
    // The row being written.
    const struct tp_execution *run;
    const struct tp_known_context *context;
    const struct tp_step *step;
    // For one segment. The slots are for cells that depend on no entry.
    struct segment_state {
        size_t step_hint;
        void *process_slot;
        void *unit_weight_slot;
        void *no_context_slot;
        void *no_step_slot;
        struct known_site no_site;
        void *kind_slots[TP_MAX_STEP_KINDS];
    } segment;
};

// True if the caller is to write the value.
static bool begin_cell(struct table *table, const char *name, bool present)
{
    if (!table->is_first_cell)
        tp_buffer_char(table->out, ',');
    table->is_first_cell = false;
    if (table->is_header) {
        tp_buffer_text(table->out, name);
        return false;
    }
    if (!table->syntax->has_header) {
        tp_buffer_char(table->out, '"');
        tp_buffer_text(table->out, name);
        tp_buffer_text(table->out, "\":");
    }
    if (!present)
        tp_buffer_text(table->out, table->syntax->absent);
    return present;
}

static void text_cell(struct table *table, const char *name, const char *text)
{
    if (begin_cell(table, name, text && text[0]))
        table->syntax->write_text(table->out, text);
}

static void number_cell(struct table *table, const char *name, bool present, int64_t value)
{
    if (begin_cell(table, name, present))
        tp_buffer_int(table->out, value);
}

static void flag_cell(struct table *table, const char *name, bool present, bool value)
{
    if (begin_cell(table, name, present))
        tp_buffer_text(table->out, value ? "true" : "false");
}

static void time_cell(struct table *table, const char *name, bool present, uint64_t time_ns)
{
    number_cell(table, name, present, tp_run_ns(table->describer.process, time_ns));
}

static void call_cells(struct table *table, const struct tp_call *call)
{
    call = tp_shown_call(call);
    text_cell(table, "file", call ? call->file : NULL);
    number_cell(table, "line", call && call->line, call ? call->line : 0);
    text_cell(table, "function", call ? call->function : NULL);
}

static void begin_row(struct table *table)
{
    const struct tp_process *process = table->describer.process;
    tp_buffer_text(table->out, table->syntax->row_start);
    table->is_first_cell = true;
    text_cell(table, "run", process->run->id);
    text_cell(table, "host", process->header->host);
    number_cell(table, "pid", true, process->header->pid);
    number_cell(table, "rank", process->header->rank >= 0, process->header->rank);
}

static void geometry_cells(struct table *table)
{
    static const char *const grid_names[] = {"grid_x", "grid_y", "grid_z"};
    static const char *const block_names[] = {"block_x", "block_y", "block_z"};
    const Tpagent__Geometry *facts = table->run->geometry->facts;
    const Tpagent__Device *device = tp_header_device(table->describer.process->header, facts->device);
    number_cell(table, "device", true, facts->device);
    text_cell(table, "gpu", device ? device->model : NULL);
    number_cell(table, "stream", true, facts->stream);
    text_cell(table, "kernel", table->run->geometry->name);
    for (size_t axis = 0; axis < 3; axis++)
        number_cell(table, grid_names[axis], true, facts->grid[axis]);
    for (size_t axis = 0; axis < 3; axis++)
        number_cell(table, block_names[axis], true, facts->block[axis]);
    number_cell(table, "registers", true, facts->registers);
    number_cell(table, "shared_bytes", true,
                (int64_t)facts->static_shared_bytes + facts->dynamic_shared_bytes);
}

static void weight_cell(struct table *table)
{
    if (begin_cell(table, "weight", true))
        tp_json_double(&(struct tp_json){.out = table->out}, NULL, table->run->weight);
}

static void library_cell(struct table *table, const struct tp_call *library)
{
    TP_FREED char *text = library ? tp_call_text(library, true) : NULL;
    text_cell(table, "library", text);
}

// site may be NULL.
static struct known_site *known_site(struct table *table, struct tp_site *site)
{
    if (site && !site->slot) {
        struct known_site *known = site->slot = tp_arena_alloc(&table->describer.kept, sizeof *known);
        known->place = tp_place_of(tp_site_stack(table->describer.names, site));
    }
    return site ? site->slot : &table->segment.no_site;
}

static void site_library_cell(struct table *table)
{
    library_cell(table, known_site(table, table->run->site)->place.library);
}

static void site_cells(struct table *table)
{
    const Tpagent__TritonFacts *triton = tp_triton_facts(table->run->kernel);
    text_cell(table, "triton_hash", triton ? triton->hash : NULL);
    call_cells(table, known_site(table, table->run->site)->place.line);
}

static void range_cell(struct table *table)
{
    TP_FREED char *text = tp_describe_range(table->run->range);
    text_cell(table, "nvtx", text);
}

static void arguments_cell(struct table *table)
{
    TP_FREED char *text = tp_describe_arguments(table->describer.names, table->run);
    text_cell(table, "arguments", text);
}

static void short_name_cell(struct table *table)
{
    const char *name = table->run->geometry->name;
    text_cell(table, "short_name", name ? tp_short_kernel_name(&table->describer, name) : NULL);
}

static void context_cells(struct table *table)
{
    const struct tp_key *key = table->context ? &table->context->key : &(const struct tp_key){0};
    const struct tp_call *own = key->stack && key->stack->line ? tp_user_call(key->stack) : NULL;
    TP_FREED char *inputs = tp_inputs_text(key->inputs);
    TP_FREED char *lines = own && !key->lines ? tp_sprintf("%s:%u", tp_base_name(own->file), own->line)
                                              : tp_lines_text(key->lines);
    text_cell(table, "phase", tp_phase_name(key));
    text_cell(table, "module", tp_module_name(key));
    text_cell(table, "operator", key->op);
    text_cell(table, "inputs", inputs);
    text_cell(table, "operator_lines", lines);
    flag_cell(table, "inferred", table->context, key->inferred);
}

static void step_kind_cell(struct table *table)
{
    const struct tp_steps *steps = &table->describer.process->steps;
    text_cell(table, "step_kind", table->step ? steps->kinds.items[table->step->kind].name : NULL);
}

// slot is NULL where there is no entry to keep the cells in.
static void write_kept(struct table *table, void (*write)(struct table *table), void **slot)
{
    if (!slot) {
        write(table);
        return;
    }
    if (!*slot) {
        table->out = &table->scratch;
        table->scratch.size = 0;
        write(table);
        table->out = tp_output_buffer(table->output);
        *slot = tp_arena_strdup(&table->describer.kept, tp_buffer_string(&table->scratch));
    }
    tp_buffer_text(table->out, *slot);
}

static void write_run(struct table *table, const struct tp_execution *run, struct tp_run_context context)
{
    struct segment_state *segment = &table->segment;
    const struct tp_site *caller = run->launch ? run->launch->site : NULL;
    if (!run->geometry->slot)
        run->geometry->slot = tp_arena_alloc(&table->describer.kept, 2 * sizeof(void *));
    void **geometry_slots = (void **)run->geometry->slot;
    struct known_site *site = known_site(table, run->site);
    table->run = run;
    table->context = context.context;
    table->step = context.step;

    write_kept(table, begin_row, &segment->process_slot);
    write_kept(table, geometry_cells, &geometry_slots[0]);
    time_cell(table, "start_ns", run->timed, run->start_ns);
    number_cell(table, "duration_ns", run->timed, (int64_t)run->duration_ns);
    time_cell(table, "launch_ns", run->launch, tp_launched_ns(run));
    number_cell(table, "thread", caller, caller ? caller->facts->thread : 0);
    number_cell(table, "correlation", true, (int64_t)run->correlation);
    number_cell(table, "graph", run->node, run->node ? run->node->facts->graph : 0);
    flag_cell(table, "autotuning", true, run->autotuning);
    write_kept(table, weight_cell,
               run->window && run->weight != 1 ? &run->window->slot : &segment->unit_weight_slot);
    write_kept(table, site_cells, run->site ? &site->line_slot : NULL);
    write_kept(table, range_cell, run->range ? &run->range->slot : NULL);
    write_kept(table, arguments_cell, tp_arguments_slot(&table->describer, run));
    write_kept(table, short_name_cell, &geometry_slots[1]);
    number_cell(table, "step", context.step, context.step ? context.step->number : 0);
    write_kept(table, context_cells, context.context ? &context.context->slot : &segment->no_context_slot);
    write_kept(table, step_kind_cell,
               context.step ? &segment->kind_slots[context.step->kind] : &segment->no_step_slot);
    write_kept(table, site_library_cell, &site->library_slot);
    tp_buffer_text(table->out, table->syntax->row_end);
}

static void add_run(void *state, const struct tp_execution *run)
{
    struct table *table = state;
    if (!tp_output_failed(table->output))
        write_run(table, run, tp_run_context_of(table->describer.contexts, run));
}

static void begin_event_row(struct table *table, uint64_t start_ns, uint64_t duration_ns)
{
    begin_row(table);
    time_cell(table, "start_ns", true, start_ns);
    number_cell(table, "duration_ns", true, (int64_t)duration_ns);
}

// Ends the row with who asked, and in which step. A site's slot is its user's frame.
static void end_event_row(struct table *table, struct tp_site *site, struct tp_range *range,
                          uint64_t asked_ns)
{
    const struct tp_step *step = table->step =
        tp_step_at(&table->describer.process->steps, asked_ns, &table->segment.step_hint);
    struct tp_place place = known_site(table, site)->place;
    number_cell(table, "thread", site, site ? site->facts->thread : 0);
    text_cell(table, "call", site ? site->facts->call : NULL);
    call_cells(table, place.line);
    text_cell(table, "nvtx", tp_kept_range(table->describer.names, range));
    number_cell(table, "step", step, step ? step->number : 0);
    step_kind_cell(table);
    library_cell(table, place.library);
    tp_buffer_text(table->out, table->syntax->row_end);
}

static void write_copy(void *table, const struct tp_transfer *transfer)
{
    begin_event_row(table, transfer->start_ns, transfer->duration_ns);
    number_cell(table, "device", true, transfer->device);
    number_cell(table, "stream", true, transfer->stream);
    text_cell(table, "kind", tp_transfer_kind_names[transfer->kind]);
    number_cell(table, "copies", true, (int64_t)(1 + transfer->further_copies));
    number_cell(table, "bytes", true, (int64_t)transfer->bytes);
    text_cell(table, "host_memory", tp_host_memory_names[transfer->host_memory]);
    number_cell(table, "graph", transfer->graph, transfer->graph);
    end_event_row(table, transfer->site, transfer->range, transfer->start_ns - transfer->queued_ns);
}

static void write_wait(void *table, const struct tp_timed_call *call)
{
    begin_event_row(table, call->start_ns, call->duration_ns);
    end_event_row(table, call->site, call->range, call->start_ns);
}

static void write_step(struct table *table, const struct tp_step *step, uint64_t no_work_ns)
{
    const struct tp_steps *steps = &table->describer.process->steps;
    bool in_main_loop = !tp_step_is_beside(steps, step);
    table->step = step;
    begin_event_row(table, step->start_ns, step->end_ns - step->start_ns);
    number_cell(table, "step", true, step->number);
    flag_cell(table, "warm_up", true, step->warm_up);
    flag_cell(table, "timed", true, in_main_loop && tp_step_is_timed(steps, step) && !step->slowed);
    flag_cell(table, "recorded", true, step->observed);
    flag_cell(table, "has_operators", true, step->has_operators);
    step_kind_cell(table);
    flag_cell(table, "main_loop", true, in_main_loop);
    struct tp_load_parts load = tp_parts_of_load(step->load);
    TP_EACH(part, load)
        number_cell(table, part->name, part->amount, part->amount);
    number_cell(table, "no_work_ns", true, (int64_t)no_work_ns);
    tp_buffer_text(table->out, table->syntax->row_end);
}

static void write_steps(struct table *table, const struct tp_trace *trace)
{
    TP_EACH(process, trace->processes) {
        table->describer.process = *process;
        const struct tp_steps *steps = &(*process)->steps;
        uint64_t since_ns = 0;
        TP_EACH(step, steps->list) {
            if (tp_selects_period(&trace->selection, *process, step->start_ns, step->end_ns - 1))
                write_step(table, step, tp_periods_time(&steps->no_work, since_ns, step->start_ns));
            since_ns = step->end_ns;
        }
        TP_EACH(step, steps->overlapping)
            if (tp_selects_period(&trace->selection, *process, step->start_ns, step->end_ns - 1))
                write_step(table, step, 0);
    }
}

static void write_header(struct table *table, enum tp_export_table kind)
{
    static const Tpagent__Header no_header = TPAGENT__HEADER__INIT;
    static const struct tp_run no_run;
    static const struct tp_process no_process = {.header = &no_header, .run = &no_run};
    Tpagent__Geometry facts = {.grid = (uint32_t[3]){0}, .block = (uint32_t[3]){0}};
    struct tp_execution run = {.geometry = &(struct tp_geometry){.facts = &facts}};
    table->describer.process = &no_process;
    table->is_header = true;
    if (kind == TP_EXPORT_KERNELS)
        write_run(table, &run, (struct tp_run_context){0});
    else if (kind == TP_EXPORT_COPIES)
        write_copy(table, &(struct tp_transfer){0});
    else if (kind == TP_EXPORT_WAITS)
        write_wait(table, &(struct tp_timed_call){0});
    else
        write_step(table, &(struct tp_step){0}, 0);
    table->is_header = false;
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct table *table = state;
    tp_describer_begin_segment(&table->describer, segment);
    table->segment = (struct segment_state){0};
}

void tp_write_rows(const struct tp_export *request, const struct tp_table_syntax *syntax)
{
    struct tp_trace *trace = request->trace;
    enum tp_export_table kind = request->table;
    const struct tp_consumer consumer = {.begin_segment = begin_segment,
                                         .execution = kind == TP_EXPORT_KERNELS ? add_run : NULL,
                                         .transfer = kind == TP_EXPORT_COPIES ? write_copy : NULL,
                                         .timed_call = kind == TP_EXPORT_WAITS ? write_wait : NULL};
    struct table table = {.syntax = syntax, .output = request->file, .out = tp_output_buffer(request->file)};
    if (kind == TP_EXPORT_KERNELS)
        table.describer = tp_describer_of_runs(trace);
    else if (kind == TP_EXPORT_STEPS)
        tp_find_all_steps(trace);
    else
        tp_take_first_look(trace, NULL);
    if (syntax->has_header)
        write_header(&table, kind);
    // Even for steps, since the join counts the losses that the command warns of.
    tp_join(trace, &consumer, &table);
    if (kind == TP_EXPORT_STEPS)
        write_steps(&table, trace);
    tp_describer_release(&table.describer);
    tp_buffer_release(&table.scratch);
}
