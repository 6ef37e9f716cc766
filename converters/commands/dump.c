#include "converters/commands/cli/command.h"
#include "converters/steps/step_finder.h"
#include "converters/trace/entry_json.h"
#include "converters/trace/join.h"
#include "converters/util/message_json.h"
#include "converters/util/output.h"

struct dump {
    struct tp_json json;
    const struct tp_process *process;
};

static struct tp_json *begin_line(struct dump *dump, const char *type)
{
    tp_json_object(&dump->json, NULL);
    tp_json_string(&dump->json, "type", type);
    tp_json_uint(&dump->json, "pid", dump->process->header->pid);
    return &dump->json;
}

static void end_line(struct tp_json *json)
{
    tp_json_end_object(json);
    tp_json_end_line(json);
}

static void write_raw_parameters(struct tp_json *json, const Tpagent__Kernel *kernel, ProtobufCBinaryData raw)
{
    TP_JSON_ARRAY(json, "parameters")
        for (size_t i = 0, at = 0; i < kernel->n_parameters; i++) {
            const Tpagent__Parameter *parameter = kernel->parameters[i];
            TP_JSON_OBJECT(json, NULL) {
                tp_json_fields(json, &parameter->base, TP_WORDS("offset", "size"));
                if (raw.data && parameter->kept && at + parameter->kept <= raw.len) {
                    tp_json_hex(json, "bytes", raw.data + at, parameter->kept);
                    uint64_t value = 0;
                    for (size_t byte = parameter->kept; byte--;)
                        value = value << 8 | raw.data[at + byte];
                    if (parameter->kept == parameter->size && parameter->size <= sizeof value)
                        tp_json_uint(json, "value", value);
                }
                at += parameter->kept;
            }
        }
}

static void write_arguments(struct tp_json *json, const struct tp_kernel *kernel,
                            const struct tp_arguments *arguments)
{
    if (tp_has_named_arguments(kernel, arguments))
        tp_json_named_arguments(json, "arguments", kernel, arguments);
    else if (kernel)
        write_raw_parameters(json, kernel->facts,
                             arguments ? arguments->facts->raw : (ProtobufCBinaryData){0});
    if (arguments && *arguments->facts->note)
        tp_json_string(json, "note", arguments->facts->note);
}

static void write_kernel(struct tp_json *json, const struct tp_kernel *kernel)
{
    tp_json_string(json, "symbol", kernel->facts->name);
    if (kernel->module)
        tp_json_string(json, "module", kernel->module->facts->hash);
    if (tp_triton_facts(kernel))
        tp_json_string(json, "triton_hash", tp_triton_facts(kernel)->hash);
    if (kernel->facts->local_bytes >= 0)
        tp_json_int(json, "local_bytes", kernel->facts->local_bytes);
}

static void write_stacks(struct tp_json *json, const struct tp_stack *python, const struct tp_stack *native)
{
    tp_json_stack(json, "python_stack", python);
    tp_json_stack(json, "native_stack", native);
    if ((python && python->facts->truncated) || (native && native->facts->truncated))
        tp_json_bool(json, "truncated", true);
}

// The members that a launch, a replay and a graph node's origin have in common.
static void write_call(struct tp_json *json, uint64_t time_ns, const struct tp_site *site,
                       const struct tp_arguments *arguments, const struct tp_range *range)
{
    tp_json_uint(json, "time_ns", time_ns);
    tp_json_ranges(json, "nvtx", range);
    write_arguments(json, site ? site->kernel : NULL, arguments);
    if (!site)
        return;
    tp_json_fields(json, &site->facts->base, TP_WORDS("api"));
    if (site->kernel)
        write_kernel(json, site->kernel);
    tp_json_fields(json, &site->facts->base,
                   TP_WORDS("thread", "function", "stream", "per_thread_stream", "grid", "block", "cluster",
                            "dynamic_shared_bytes"));
    write_stacks(json, site->python_stack, site->native_stack);
}

static void dump_execution(void *state, const struct tp_execution *run)
{
    struct tp_json *json = begin_line(state, "execution");
    tp_json_string(json, "name", run->geometry->name);
    tp_json_string(json, "symbol", run->geometry->facts->name);
    tp_json_fields(json, &run->geometry->facts->base,
                   TP_WORDS("device", "stream", "grid", "block", "cluster", "static_shared_bytes",
                            "dynamic_shared_bytes", "registers"));
    tp_json_uint(json, "correlation", run->correlation);
    if (run->timed) {
        tp_json_uint(json, "start_ns", run->start_ns);
        tp_json_uint(json, "duration_ns", run->duration_ns);
    }
    tp_json_bool(json, "autotuning", run->autotuning);
    tp_json_scopes(json, "scopes", run->scope);
    if (run->scope)
        tp_json_uint(json, "scopes_entered", run->scopes_entered);
    if (run->window) {
        tp_json_uint(json, "window", run->window->facts->number);
        tp_json_double(json, "weight", run->weight);
    }
    if (run->launch)
        TP_JSON_OBJECT(json, "launch") {
            write_call(json, run->launch->time_ns, run->launch->site, run->launch->arguments,
                       run->launch->range);
            if (run->launch->call_ns) {
                tp_json_uint(json, "call_ns", run->launch->call_ns);
                tp_json_uint(json, "own_ns", run->launch->own_ns);
            }
        }
    if (run->node)
        TP_JSON_OBJECT(json, "node") {
            tp_json_fields(json, &run->node->facts->base, TP_WORDS("graph", "node"));
            if (*run->node->facts->note)
                tp_json_string(json, "origin_note", run->node->facts->note);
            write_call(json, run->node->facts->time_ns, run->site, run->arguments, run->range);
        }
    end_line(json);
}

static void dump_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    static const char *const outcomes[] = {
        [TP_LAUNCH_FINISHED] = "finished",   [TP_LAUNCH_FAILED] = "failed", [TP_LAUNCH_CAPTURED] = "captured",
        [TP_LAUNCH_ABANDONED] = "abandoned", [TP_LAUNCH_OPEN] = "open",
    };
    // An execution's line holds its launch.
    if (launch->runs)
        return;
    struct tp_json *json = begin_line(state, "launch");
    tp_json_string(json, "outcome", outcomes[outcome]);
    tp_json_uint(json, "correlation", launch->correlation);
    tp_json_bool(json, "carried", launch->carried);
    write_call(json, launch->time_ns, launch->site, launch->arguments, launch->range);
    end_line(json);
}

static void write_range(struct tp_json *json, const struct tp_range *range)
{
    if (!range)
        return;
    tp_json_ranges(json, "nvtx", range);
    tp_json_string(json, "domain", range->facts->domain);
}

static void write_site(struct tp_json *json, const char *key, const struct tp_site *site)
{
    if (!site)
        return;
    TP_JSON_OBJECT(json, key) {
        tp_json_fields(json, &site->facts->base, TP_WORDS("api", "call", "thread"));
        write_stacks(json, site->python_stack, site->native_stack);
    }
}

#define DUMP_u64 tp_json_uint
#define DUMP_u32 tp_json_uint
#define DUMP_range(json, key, range) write_range(json, range)
#define DUMP_label(json, key, label) tp_json_string(json, key, (label) ? (label)->facts->text : NULL)
#define DUMP_site write_site
#define DUMP_stack tp_json_stack
#define DUMP_scope(json, key, scope) tp_json_scopes(json, "scopes", scope)
#define DUMP_transfer_kind(json, key, kind) tp_json_enum(json, key, &tpagent__transfer_kind__descriptor, kind)
#define DUMP_host_memory(json, key, kind) tp_json_enum(json, key, &tpagent__host_memory__descriptor, kind)
#define DUMP_thread_state(json, key, kind) tp_json_enum(json, key, &tpagent__thread_state__descriptor, kind)
#define DUMP_step_mark_kind(json, key, kind)                                                                 \
    tp_json_enum(json, key, &tpagent__step_mark_kind__descriptor, kind)
#define DUMP_nccl_function(json, key, kind) tp_json_enum(json, key, &tpagent__nccl_function__descriptor, kind)
#define DUMP_nccl_type(json, key, kind) tp_json_enum(json, key, &tpagent__nccl_type__descriptor, kind)
#define DUMP_span_kind(json, key, kind) tp_json_enum(json, key, &tpagent__span_kind__descriptor, kind)

#define DUMP_COLUMN(table, name, type, flags) DUMP_##type(json, #name, event->name);
#define EVENT_DUMPER(table, kind, Message)                                                                   \
    static void dump_##kind(void *state, const struct tp_##kind *event)                                      \
    {                                                                                                        \
        struct tp_json *json = begin_line(state, #kind);                                                     \
        TP_COLUMNS_##kind(DUMP_COLUMN, table) end_line(json);                                                \
    }
TP_PLAIN_TABLES(EVENT_DUMPER)
#define DUMP_EVENTS(table, kind, Message) .kind = dump_##kind,

static void dump_module_event(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    struct tp_json *json = begin_line(state, event->unload ? "module_unload" : "module_load");
    tp_json_fields(json, &event->base, TP_WORDS("time_ns", "duration_ns"));
    tp_json_message(json, "module", &module->facts->base);
    write_stacks(json, module->python_stack, module->native_stack);
    end_line(json);
}

static void dump_stall(void *state, const Tpagent__Stall *stall, struct tp_stack *const *stacks,
                       struct tp_site *const *sites)
{
    struct tp_json *json = begin_line(state, "stall");
    tp_json_fields(json, &stall->base,
                   TP_WORDS("time_ns", "since_ns", "last_step_ns", "last_collective_ns", "last_launch_ns"));
    tp_json_array(json, "threads");
    for (size_t i = 0; i < stall->n_threads; i++)
        TP_JSON_OBJECT(json, NULL) {
            tp_json_uint(json, "thread", stall->threads[i]->thread);
            tp_json_stack(json, "python_stack", stacks[i]);
        }
    tp_json_end_array(json);
    tp_json_uint(json, "open_launches", stall->open_launches);
    TP_JSON_ARRAY(json, "open_sites")
        for (size_t i = 0; i < stall->n_open_sites; i++) {
            if (!sites[i])
                continue;
            TP_JSON_OBJECT(json, NULL) {
                if (sites[i]->kernel)
                    write_kernel(json, sites[i]->kernel);
                write_stacks(json, sites[i]->python_stack, sites[i]->native_stack);
            }
        }
    end_line(json);
}

static void dump_message(void *state, const char *type, const ProtobufCMessage *message)
{
    struct tp_json *json = begin_line(state, type);
    tp_json_fields(json, message, NULL);
    end_line(json);
}

static void dump_frame(void *state, const Tpagent__Frame *frame)
{
    TP_EACH_OF(change, frame, state_changes)
        dump_message(state, "state", &change->base);
    TP_EACH_OF(change, frame, operator_changes)
        dump_message(state, "operators", &change->base);
    TP_EACH_OF(communicator, frame, communicators)
        dump_message(state, "communicator", &communicator->base);
    TP_EACH_OF(sample, frame, gpu_samples)
        dump_message(state, "gpu_sample", &sample->base);
    TP_EACH_OF(shortage, frame, cpu_shortages)
        dump_message(state, "cpu_shortage", &shortage->base);
    TP_EACH_OF(setting, frame, settings)
        dump_message(state, "setting", &setting->base);
    TP_EACH_OF(warning, frame, warnings) {
        struct tp_json *json = begin_line(state, "warning");
        tp_json_string(json, "text", warning);
        end_line(json);
    }
}

static void dump_segment(void *state, struct tp_segment *segment)
{
    struct tp_json *json = begin_line(state, "segment");
    tp_json_string(json, "path", segment->path);
    tp_json_uint(json, "sequence", segment->sequence);
    tp_json_uint(json, "bytes", segment->size);
    end_line(json);
}

static void dump_process(struct dump *dump)
{
    struct tp_json *json = begin_line(dump, "process");
    tp_json_string(json, "run", dump->process->run->id);
    tp_json_int(json, "wall_offset_ns", dump->process->wall_offset_ns);
    tp_json_message(json, "header", &dump->process->header->base);
    end_line(json);
}

static void dump_end(struct dump *dump)
{
    const struct tp_process *process = dump->process;
    struct tp_json *json = begin_line(dump, "end");
    tp_json_bool(json, "clean", process->end != NULL);
    if (process->end)
        tp_json_fields(json, &process->end->base, NULL);
    tp_json_uint(json, "executions", process->losses.executions);
    tp_json_uint(json, "untimed", process->losses.untimed);
    tp_json_uint(json, "dropped", process->losses.dropped);
    tp_json_uint(json, "skipped", process->losses.skipped);
    tp_json_uint(json, "unfinished", process->losses.unfinished);
    tp_json_double(json, "coverage", tp_process_coverage(process));
    tp_json_message(json, "totals", &process->totals->base);
    TP_JSON_ARRAY(json, "last_launches")
        TP_EACH_IN(launch, process->last_launches, process->last_launch_count)
            TP_JSON_OBJECT(json, NULL) {
                tp_json_string(json, "name", launch->name);
                tp_json_uint(json, "time_ns", launch->time_ns);
                tp_json_bool(json, "finished", launch->finished);
                write_stacks(json, launch->python_stack, launch->native_stack);
            }
    end_line(json);
}

static int dump_trace(const struct tp_invocation *invocation)
{
    // A launch whose runs were not selected would look like one that had none.
    bool is_partial = tp_selection_is_partial(&invocation->selection);
    const struct tp_consumer consumer = {.begin_segment = dump_segment,
                                         .frame = dump_frame,
                                         .module_event = dump_module_event,
                                         .stall = dump_stall,
                                         .execution = dump_execution,
                                         .close_launch = is_partial ? NULL : dump_launch,
                                         TP_PLAIN_TABLES(DUMP_EVENTS)};
    TP_SCOPED_TRACE *trace =
        tp_trace_open(invocation->operands, invocation->operand_count, &invocation->selection, 0);
    struct tp_output *output = trace ? tp_output_open(tp_option(invocation, "output")->text, 0) : NULL;
    if (!output)
        return TP_EXIT_FAILED;
    struct dump dump = {.json.out = tp_output_buffer(output)};
    for (size_t i = 0; i < trace->processes.count && !tp_output_failed(output); i++) {
        dump.process = trace->processes.items[i];
        if (trace->selection.steady)
            tp_find_steps(trace, trace->processes.items[i]);
        dump_process(&dump);
        tp_join_process(trace, trace->processes.items[i], &consumer, &dump);
        dump_end(&dump);
    }
    if (!tp_output_commit(output))
        return TP_EXIT_FAILED;
    tp_trace_warn_of_losses(trace);
    return TP_EXIT_OK;
}

static const struct tp_option option_table[] = {
    {"output", 'o', TP_OPTION_PATH, "FILE", .help = "Default: standard output."},
    {0},
};

const struct tp_command tp_command_dump = {
    .name = "dump",
    .usage = "TRACE...",
    .summary = "Print everything in a trace, as lines of JSON.",
    .description =
        "Each kernel run is joined with its launch, stacks, NVTX ranges and arguments. Kernels that are "
        "not Triton's show the raw bytes of each parameter.",
    .options = option_table,
    .selects = true,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = dump_trace,
};
