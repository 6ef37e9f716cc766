#include "converters/formats/table/rows.h"

#include "converters/collect/run_context.h"
#include "converters/formats/context/describe.h"
#include "converters/formats/context/kernel_names.h"
#include "converters/formats/table/events.h"
#include "converters/knowledge/naming.h"
#include "converters/util/json.h"
#include "converters/util/output.h"
#include "converters/util/text.h"

struct table {
    struct tp_cells cells;
    struct tp_output *output;
    const struct tp_process *process;
    struct tp_run_contexts *contexts;
    struct tp_kernel_names *kernel_names;
    // That of the row being written.
    struct tp_run_context context;
    // These last for a segment. Cells that depend on one dictionary entry are kept as text in its slot.
    struct tp_names *names;
    struct tp_arena kept;
    void *process_cells;
    void *unit_weight;
    void *no_context;
    struct tp_buffer scratch;
};

static void write_process(struct table *table, struct tp_cells *cells, const struct tp_execution *execution)
{
    (void)execution;
    tp_process_cells(cells, table->process);
}

static void write_geometry(struct table *table, struct tp_cells *cells, const struct tp_execution *execution)
{
    static const char *const grid_names[] = {"grid_x", "grid_y", "grid_z"};
    static const char *const block_names[] = {"block_x", "block_y", "block_z"};
    const Tpagent__Geometry *facts = execution->geometry->facts;
    const Tpagent__Device *device = tp_process_device(table->process, facts->device);
    tp_number_cell(cells, "device", true, facts->device);
    tp_text_cell(cells, "gpu", device ? device->model : NULL);
    tp_number_cell(cells, "stream", true, facts->stream);
    tp_text_cell(cells, "kernel", execution->geometry->name);
    for (size_t axis = 0; axis < 3; axis++)
        tp_number_cell(cells, grid_names[axis], true, facts->grid[axis]);
    for (size_t axis = 0; axis < 3; axis++)
        tp_number_cell(cells, block_names[axis], true, facts->block[axis]);
    tp_number_cell(cells, "registers", true, facts->registers);
    tp_number_cell(cells, "shared_bytes", true,
                   (int64_t)facts->static_shared_bytes + facts->dynamic_shared_bytes);
}

static void write_site(struct table *table, struct tp_cells *cells, const struct tp_execution *execution)
{
    const Tpagent__TritonFacts *triton = tp_triton_facts(execution->kernel);
    const struct tp_call *call = tp_user_call(tp_site_stack(table->names, execution->site));
    tp_text_cell(cells, "triton_hash", triton ? triton->hash : NULL);
    tp_call_cells(cells, call);
}

static void write_range(struct table *table, struct tp_cells *cells, const struct tp_execution *execution)
{
    (void)table;
    tp_range_cell(cells, execution->range);
}

static void write_arguments(struct table *table, struct tp_cells *cells, const struct tp_execution *execution)
{
    char *text = tp_describe_arguments(table->names, execution);
    tp_text_cell(cells, "arguments", text);
    free(text);
}

static void write_short_name(struct table *table, struct tp_cells *cells,
                             const struct tp_execution *execution)
{
    const char *name = execution->geometry->name;
    tp_text_cell(cells, "short_name", name ? tp_short_kernel_name(table->kernel_names, name) : NULL);
}

static void write_context(struct table *table, struct tp_cells *cells, const struct tp_execution *execution)
{
    (void)execution;
    const struct tp_known_context *context = table->context.context;
    const struct tp_key *key = context ? &context->key : &(const struct tp_key){0};
    const struct tp_call *own = key->stack && key->stack->line ? tp_user_call(key->stack) : NULL;
    char *inputs = tp_inputs_text(key->inputs, true);
    char *lines = key->lines ? tp_lines_text(key->lines)
                  : own      ? tp_sprintf("%s:%u", tp_base_name(own->file), own->line)
                             : NULL;
    tp_text_cell(cells, "phase", tp_phase_name(key));
    tp_text_cell(cells, "module", tp_module_name(key));
    tp_text_cell(cells, "operator", key->op);
    tp_text_cell(cells, "inputs", inputs);
    tp_text_cell(cells, "operator_lines", lines);
    tp_flag_cell(cells, "inferred", context, context && context->inferred);
    free(lines);
    free(inputs);
}

static void write_weight(struct table *table, struct tp_cells *cells, const struct tp_execution *execution)
{
    (void)table;
    if (tp_begin_cell(cells, "weight", true))
        tp_json_double(&(struct tp_json){.out = cells->out}, NULL, execution->weight);
}

static void write_run(struct table *table, const struct tp_execution *execution)
{
    struct tp_cells *cells = &table->cells;
    const struct tp_launch *launch = execution->launch;
    const struct tp_site *caller = launch ? launch->site : NULL;
    tp_number_cell(cells, "start_ns", execution->timed, tp_run_ns(table->process, execution->start_ns));
    tp_number_cell(cells, "duration_ns", execution->timed, (int64_t)execution->duration_ns);
    tp_number_cell(cells, "launch_ns", launch, launch ? tp_run_ns(table->process, launch->time_ns) : 0);
    tp_number_cell(cells, "thread", caller, caller ? caller->facts->thread : 0);
    tp_number_cell(cells, "correlation", true, (int64_t)execution->correlation);
    tp_number_cell(cells, "graph", execution->node, execution->node ? execution->node->facts->graph : 0);
    tp_flag_cell(cells, "autotuning", true, execution->autotuning);
}

typedef void cell_writer(struct table *table, struct tp_cells *cells, const struct tp_execution *execution);

// slot is NULL where there is no entry to keep the cells in.
static void write_kept(struct table *table, cell_writer *write, const struct tp_execution *execution,
                       void **slot)
{
    if (!slot || table->cells.names_only) {
        write(table, &table->cells, execution);
        return;
    }
    if (!*slot) {
        struct tp_cells cells = table->cells;
        cells.out = &table->scratch;
        table->scratch.size = 0;
        write(table, &cells, execution);
        *slot = tp_arena_strdup(&table->kept, tp_buffer_string(&table->scratch));
    }
    tp_buffer_text(table->cells.out, *slot);
    table->cells.at_start = false;
}

// Kernels with equal argument values share an entry, but name them differently.
struct kept_arguments {
    const struct tp_kernel *kernel;
    void *cells;
};

static void **arguments_slot(struct table *table, const struct tp_execution *execution)
{
    struct tp_arguments *arguments = execution->arguments;
    if (!arguments)
        return NULL;
    if (!arguments->slot) {
        struct kept_arguments kept = {.kernel = execution->kernel};
        arguments->slot = memcpy(tp_arena_alloc(&table->kept, sizeof kept), &kept, sizeof kept);
    }
    struct kept_arguments *kept = arguments->slot;
    return kept->kernel == execution->kernel ? &kept->cells : NULL;
}

struct kept_geometry {
    void *cells;
    void *short_name;
};

static void write_row(struct table *table, const struct tp_execution *execution)
{
    const struct tp_step *step = table->context.step;
    struct tp_known_context *context = table->context.context;
    if (!execution->geometry->slot)
        execution->geometry->slot = tp_arena_alloc(&table->kept, sizeof(struct kept_geometry));
    struct kept_geometry *geometry = execution->geometry->slot;
    tp_buffer_text(table->cells.out, table->cells.syntax->row_start);
    table->cells.at_start = true;
    write_kept(table, write_process, execution, &table->process_cells);
    write_kept(table, write_geometry, execution, &geometry->cells);
    write_run(table, execution);
    write_kept(table, write_weight, execution,
               execution->window && execution->weight != 1 ? &execution->window->slot : &table->unit_weight);
    write_kept(table, write_site, execution, execution->site ? &execution->site->slot : NULL);
    write_kept(table, write_range, execution, execution->range ? &execution->range->slot : NULL);
    write_kept(table, write_arguments, execution, arguments_slot(table, execution));
    write_kept(table, write_short_name, execution, &geometry->short_name);
    tp_number_cell(&table->cells, "step", step, step ? step->number : 0);
    write_kept(table, write_context, execution, context ? &context->slot : &table->no_context);
    tp_buffer_text(table->cells.out, table->cells.syntax->row_end);
}

static void add_execution(void *state, const struct tp_execution *execution)
{
    struct table *table = state;
    if (tp_output_failed(table->output))
        return;
    table->context = tp_run_context_of(table->contexts, execution);
    write_row(table, execution);
}

static void begin_segment(void *state, struct tp_segment *segment)
{
    struct table *table = state;
    table->process = segment->process;
    table->names = tp_names_new();
    tp_run_contexts_begin_segment(table->contexts, segment);
}

static void end_segment(void *state, struct tp_segment *segment)
{
    (void)segment;
    struct table *table = state;
    tp_names_free(table->names);
    tp_arena_reset(&table->kept);
    table->names = NULL;
    table->process_cells = NULL;
    table->unit_weight = NULL;
    table->no_context = NULL;
}

// A row about nothing, of which only the names are written.
static void write_header(struct table *table)
{
    Tpagent__Geometry facts = TPAGENT__GEOMETRY__INIT;
    facts.grid = facts.block = (uint32_t[3]){0};
    table->process = &tp_no_process;
    table->cells.names_only = true;
    write_row(table, &(struct tp_execution){.geometry = &(struct tp_geometry){.facts = &facts}});
    table->cells.names_only = false;
}

static void write_runs(struct tp_trace *trace, struct tp_output *output, const struct tp_table_syntax *syntax)
{
    static const struct tp_consumer consumer = {
        .begin_segment = begin_segment, .execution = add_execution, .end_segment = end_segment};
    struct table table = {.cells = {.syntax = syntax, .out = tp_output_buffer(output)}, .output = output};
    table.contexts = tp_run_contexts_new(trace);
    table.kernel_names = tp_kernel_names_new(trace);
    if (syntax->has_header)
        write_header(&table);
    tp_join(trace, &consumer, &table);
    tp_kernel_names_free(table.kernel_names);
    tp_run_contexts_free(table.contexts);
    tp_arena_release(&table.kept);
    tp_buffer_release(&table.scratch);
}

int tp_export_table(struct tp_trace *trace, const struct tp_export_options *options,
                    const struct tp_table_syntax *syntax)
{
    struct tp_output *output = tp_output_open(options->output, options->gzip ? TP_OUTPUT_GZIP : 0);
    if (!output)
        return TP_EXIT_FAILED;
    if (options->table == TP_EXPORT_KERNELS)
        write_runs(trace, output, syntax);
    else
        tp_write_event_table(trace, options->table,
                             (struct tp_cells){.syntax = syntax, .out = tp_output_buffer(output)});
    return tp_output_commit(output) ? TP_EXIT_OK : TP_EXIT_FAILED;
}
