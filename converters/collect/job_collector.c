#include "converters/collect/job_collector.h"

#include "converters/collect/channels.h"
#include "converters/collect/operator_context.h"
#include "converters/knowledge/naming.h"
#include "converters/profile/gpu_state.h"
#include "converters/trace/stacks.h"

enum {
    MAX_TOTALS = 256,
    // Beyond this, rows no longer tell their functions and groups apart either.
    MAX_COARSE_TOTALS = 2 * MAX_TOTALS,
    MAX_COMMUNICATORS = 256,
    PLACE_FRAMES = 2,
};

// Without padding, so that it can be a map's key.
struct total_key {
    const struct tp_call *stack;
    uint64_t size;
    uint32_t group_size;
    uint8_t function;
    uint8_t data_type;
    bool warm_up;
    bool grouped;
};

struct total {
    uint32_t position;
    Tpagent__CollectiveTotal row;
    // From the steps in which operators were recorded.
    const struct tp_call *module;
    bool several_modules;
    // For a backward pass: its forward operator's, or else that of the call of the pass.
    const struct tp_call *asking_stack;
};

struct communicator {
    Tpagent__Communicator *latest;
    struct tp_arena memory;
};

struct tp_job_collector {
    const struct tp_process *process;
    struct tp_contexts contexts;
    struct tp_map totals;
    struct tp_channels channels;
    // The rows of the current kernel, and how many of them are still to come.
    uint64_t kernel_rows;
    uint32_t rows_left;
    // From ids to struct communicator, and from device numbers to struct tp_gpu_state.
    struct tp_map communicators;
    struct tp_map gpus;
    Tpagent__Hang *hang;
    // Holds the latest hang, and in the end all of the part.
    struct tp_arena memory;
};

struct tp_job_collector *tp_job_collector_new(const struct tp_process *process)
{
    struct tp_job_collector *collector = tp_alloc(1, sizeof *collector);
    collector->process = process;
    collector->contexts = (struct tp_contexts){tp_names_new(), .backward_caller = process->backward_caller};
    return collector;
}

static void keep_communicator(struct tp_job_collector *collector, const Tpagent__Communicator *communicator)
{
    const uint64_t *id = &communicator->id;
    if (collector->communicators.entries.count == MAX_COMMUNICATORS &&
        !tp_map_get(&collector->communicators, id, sizeof *id))
        return;
    struct communicator *kept = tp_map_value(&collector->communicators, id, sizeof *id, sizeof *kept);
    const Tpagent__Communicator *known = kept->latest;
    // A segment that begins during a stall repeats the communicator in its short form.
    bool says_less = known && collector->hang && collector->hang->since_ns && !communicator->closed &&
                     communicator->n_latest < known->n_latest &&
                     communicator->collectives == known->collectives;
    if (says_less)
        return;
    tp_arena_reset(&kept->memory);
    kept->latest = tp_arena_clone(&kept->memory, &communicator->base, NULL);
}

void tp_job_collector_frame(struct tp_job_collector *collector, const Tpagent__Frame *frame)
{
    TP_EACH_OF(communicator, frame, communicators)
        keep_communicator(collector, communicator);
    TP_EACH_OF(sample, frame, gpu_samples) {
        if (sample->time_ns < collector->process->steps.steady_from_ns ||
            sample->device >= TP_MAX_SUMMARY_DEVICES)
            continue;
        struct tp_gpu_state *state =
            tp_map_value(&collector->gpus, &sample->device, sizeof sample->device, sizeof *state);
        tp_gpu_state_add(state, sample);
    }
}

static struct total *total_of(struct tp_job_collector *collector, struct total_key key)
{
    struct total *total = tp_map_get(&collector->totals, &key, sizeof key);
    size_t count = collector->totals.entries.count;
    if (total)
        return total;
    if (count >= MAX_TOTALS) {
        key.stack = NULL;
        key.size = 0;
    }
    if (count >= MAX_COARSE_TOTALS)
        key = (struct total_key){.warm_up = key.warm_up, .grouped = true};
    total = tp_map_value(&collector->totals, &key, sizeof key, sizeof *total);
    if (collector->totals.entries.count > count)
        *total = (struct total){.position = (uint32_t)count, .row = TPAGENT__COLLECTIVE_TOTAL__INIT};
    return total;
}

static void note_scope(struct tp_job_collector *collector, struct total *total,
                       const struct tp_collective *operation)
{
    const struct tp_key *context =
        tp_operator_context(&collector->contexts, operation->scope, operation->site, NULL);
    const struct tp_call *module = tp_fold_layers(collector->contexts.names, context->module);
    total->several_modules |= total->module && module && module != total->module;
    total->module = module ? module : total->module;
    total->asking_stack = context->stack;
}

void tp_job_collector_collective(struct tp_job_collector *collector, const struct tp_collective *operation)
{
    if (collector->rows_left != operation->more + 1 || !collector->rows_left)
        collector->kernel_rows = (uint64_t)operation->more + 1;
    collector->rows_left = operation->more;
    bool warm_up = operation->start_ns - operation->queued_ns < collector->process->steps.steady_from_ns;
    struct total *total = total_of(
        collector, (struct total_key){
                       .stack = tp_operator_context(&collector->contexts, NULL, operation->site, NULL)->stack,
                       .size = operation->bytes,
                       .group_size = operation->group_size,
                       .function = (uint8_t)operation->function,
                       .data_type = (uint8_t)operation->data_type,
                       .warm_up = warm_up,
                       .grouped = collector->kernel_rows > 1});
    total->row.count++;
    total->row.bytes += operation->bytes;
    total->row.total_ns += operation->duration_ns / collector->kernel_rows;
    if (operation->scope)
        note_scope(collector, total, operation);
    else if (!total->asking_stack && tp_is_backward_site(operation->site))
        total->asking_stack = collector->contexts.backward_caller;
    if (!warm_up)
        tp_channels_add(&collector->channels, operation, total->position);
}

// The user's own frames, and before them the library's frame in which the thread stands.
static char *thread_text(struct tp_arena *arena, const struct tp_call *stack)
{
    struct tp_place own = tp_stored_place_of(stack);
    TP_FREED char *place = tp_text_of_place(own, PLACE_FRAMES);
    if (own.line == stack || own.library == stack)
        return tp_arena_strdup(arena, place);
    TP_FREED char *text =
        tp_sprintf("%s (%s:%u), from %s", stack->function, tp_base_name(stack->file), stack->line, place);
    return tp_arena_strdup(arena, text);
}

static char *launch_text(struct tp_arena *arena, struct tp_names *names, const struct tp_site *site)
{
    TP_FREED char *signature = tp_demangle(site->kernel ? site->kernel->facts->name : "");
    TP_FREED char *name = site->kernel ? tp_function_name(signature) : tp_strdup("a graph");
    TP_FREED char *place = tp_text_of_place(
        tp_stored_place_of(tp_describe_stack(names, site->python_stack, site->native_stack)), 1);
    TP_FREED char *text = tp_sprintf("%s%s%s", name, place[0] ? ", launched in " : "", place);
    return tp_arena_strdup(arena, text);
}

void tp_job_collector_stall(struct tp_job_collector *collector, const Tpagent__Stall *stall,
                            struct tp_stack *const *stacks, struct tp_site *const *sites)
{
    struct tp_arena *arena = &collector->memory;
    struct tp_names *names = collector->contexts.names;
    tp_arena_reset(arena);
    Tpagent__Hang *hang = collector->hang = tp_arena_message(arena, &tpagent__hang__descriptor);
    hang->time_ns = stall->time_ns;
    hang->since_ns = stall->since_ns;
    hang->last_step_ns = stall->last_step_ns;
    hang->open_launches = stall->open_launches;
    hang->threads = tp_arena_alloc(arena, stall->n_threads * sizeof(void *));
    for (size_t i = 0; i < stall->n_threads; i++) {
        const struct tp_call *stack = tp_describe_stack(names, stacks[i], NULL);
        if (stack)
            hang->threads[hang->n_threads++] = thread_text(arena, stack);
    }
    if (stall->n_open_sites && sites[stall->n_open_sites - 1])
        hang->open_launch = launch_text(arena, names, sites[stall->n_open_sites - 1]);
}

void tp_job_collector_end_segment(struct tp_job_collector *collector)
{
    tp_contexts_release(&collector->contexts);
}

static Tpagent__CollectiveTotal *finish_total(struct tp_arena *arena, const struct tp_map_entry *entry)
{
    const struct total_key *key = (const struct total_key *)entry->key;
    struct total *total = entry->value;
    Tpagent__CollectiveTotal *row = &total->row;
    row->function = key->function;
    row->data_type = key->data_type;
    row->group_size = key->group_size;
    row->size = key->size;
    row->warm_up = key->warm_up;
    row->grouped = key->grouped;
    const struct tp_call *own = tp_stored_place_of(key->stack).line;
    if (!own)
        return row;
    // The threads of the backward pass have no line of their own.
    bool has_line = own->line && tp_is_user_call(own);
    const struct tp_call *stack = has_line || !total->asking_stack ? key->stack : total->asking_stack;
    TP_FREED char *place = tp_text_of_place(tp_stored_place_of(stack), 1);
    row->place = tp_arena_strdup(arena, place);
    if (total->module && !total->several_modules)
        row->module = (char *)total->module->function;
    return row;
}

Tpagent__JobPart *tp_job_collector_finish(struct tp_job_collector *collector, struct tp_arena *memory)
{
    struct tp_arena *arena = &collector->memory;
    Tpagent__JobPart part = TPAGENT__JOB_PART__INIT;
    part.hang = collector->hang;
    part.last_frame_ns = collector->process->last_frame_ns;
    part.collectives = tp_arena_alloc(arena, collector->totals.entries.count * sizeof(void *));
    TP_EACH(entry, collector->totals.entries)
        part.collectives[part.n_collectives++] = finish_total(arena, entry);
    tp_channels_finish(&collector->channels, arena, &part);
    part.communicators = tp_arena_alloc(arena, collector->communicators.entries.count * sizeof(void *));
    TP_EACH(entry, collector->communicators.entries) {
        const struct communicator *kept = entry->value;
        if (kept->latest)
            part.communicators[part.n_communicators++] = kept->latest;
    }
    part.gpus = tp_arena_alloc(arena, collector->gpus.entries.count * sizeof(void *));
    TP_EACH(entry, collector->gpus.entries)
        part.gpus[part.n_gpus++] = tp_gpu_state_encode(arena, *(const uint32_t *)entry->key, entry->value);
    bool is_empty = !part.hang && !part.n_collectives && !part.n_communicators && !part.n_gpus;
    Tpagent__JobPart *result = is_empty ? NULL : tp_arena_clone(memory, &part.base, NULL);

    tp_arena_release(arena);
    tp_map_release(&collector->totals);
    TP_EACH(entry, collector->communicators.entries)
        tp_arena_release(&((struct communicator *)entry->value)->memory);
    tp_map_release(&collector->communicators);
    tp_map_release(&collector->gpus);
    tp_names_free(collector->contexts.names);
    free(collector);
    return result;
}
