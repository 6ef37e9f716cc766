#include "converters/collect/accountant.h"

#include "converters/collect/sample_pace.h"
#include "converters/knowledge/naming.h"
#include "converters/profile/summary.h"
#include "converters/steps/backward_caller.h"
#include "converters/trace/segment_reader.h"
#include "converters/trace/trace.h"

enum {
    // Work waits in the queue for what is reported late: until that many frames have followed it and that
    // much other work, but not beyond the last number.
    HELD_FRAMES = 3,
    FEWEST_HELD = 32 << 10,
    MOST_HELD = 512 << 10,
    SWEEP_EVERY = 64 << 10,
    // Of calls, and of samples.
    MOST_LOGGED = 256 << 10,
    COPIES_BEFORE_A_LAUNCH = 64,
};

struct kernel_facts {
    bool known;
    // The name of a communication kernel, or NULL.
    const char *collective;
};

struct tp_accountant {
    struct tp_sweep_inputs inputs;
    struct tp_sweep *sweeps[TP_MAX_SUMMARY_DEVICES + 1];
    struct tp_work_queue queue;
    size_t held;
    uint64_t frame_ns[HELD_FRAMES];
    // Without steps, --from and --to apply to each run.
    bool selects_work;
    // For the current segment, by the ids of its geometries.
    TP_ARRAY(struct kernel_facts) kernels;
    uint32_t unplaced_compute;
    const struct tp_call *backward_caller;
    struct tp_book calls;
    const struct tp_step *call_step;
    size_t step_hint;
    struct tp_sample_pace pace;
    // The samples that the ledgers rest on, and the sum of their periods.
    uint64_t samples;
    uint64_t sampled_ns;
};

struct tp_accountant *tp_accountant_new(const struct tp_process *process,
                                        const struct tp_selection *selection)
{
    struct tp_accountant *accountant = tp_alloc(1, sizeof *accountant);
    accountant->inputs = (struct tp_sweep_inputs){.process = process, .selection = selection};
    accountant->selects_work = !process->steps.list.count && tp_selection_is_partial(selection);
    accountant->pace.header = process->header;
    tp_blames_init(&accountant->inputs.blames);
    accountant->backward_caller =
        tp_names_copy_call(accountant->inputs.blames.names, process->backward_caller);
    accountant->unplaced_compute = tp_blame_number(&accountant->inputs.blames,
                                                   (struct tp_blame){.cause = TPAGENT__CAUSE__CAUSE_COMPUTE});
    return accountant;
}

static struct tp_sweep *sweep_of(struct tp_accountant *accountant, uint32_t device)
{
    if (!accountant->sweeps[device])
        accountant->sweeps[device] =
            tp_sweep_new(&accountant->inputs, device < TP_MAX_SUMMARY_DEVICES ? device : UINT32_MAX);
    return accountant->sweeps[device];
}

// A copy whose call was not observed was asked for no later than the next kernel, and near its line.
static void guess_call(struct tp_accountant *accountant, struct tp_work *copy, const struct tp_work *end)
{
    const struct tp_work *next = copy + 1;
    end = end - next > COPIES_BEFORE_A_LAUNCH ? next + COPIES_BEFORE_A_LAUNCH : end;
    while (next < end && (!next->launched_ns || next->device != copy->device))
        next++;
    if (next == end || !next->origin)
        return;
    copy->launched_ns = TP_MIN(copy->start_ns, next->launched_ns);
    copy->origin = next->origin;
    struct tp_blame blame = *tp_blame_at(&accountant->inputs.blames, copy->blame);
    blame.stack = next->origin->path;
    blame.inferred = true;
    copy->blame = tp_blame_number(&accountant->inputs.blames, blame);
}

// Sweeps the work that started before that time, but leaves at least `fewest` in the queue.
static void sweep_queue(struct tp_accountant *accountant, uint64_t before_ns, size_t fewest)
{
    struct tp_work_queue *queue = &accountant->queue;
    tp_work_queue_settle(queue);
    tp_host_log_settle(&accountant->inputs.log);
    struct tp_work *work = queue->ordered.items;
    size_t count = queue->ordered.count, old;
    TP_FIRST_WHERE(old, count, work[old].start_ns > before_ns);
    size_t held = TP_MIN(TP_MIN(TP_MAX(count - old, fewest), (size_t)MOST_HELD), count);
    size_t swept = before_ns == UINT64_MAX ? count : count - held;
    for (size_t i = 0; i < swept; i++) {
        if (work[i].guessed)
            guess_call(accountant, &work[i], work + count);
        tp_sweep_add(sweep_of(accountant, work[i].device), &work[i]);
    }
    TP_DROP_FIRST(queue->ordered, swept);
    accountant->held = count - swept;
    uint64_t needed_ns = swept ? UINT64_MAX : 0;
    for (size_t i = 0; i < TP_COUNT(accountant->sweeps); i++) {
        uint64_t now_ns = accountant->sweeps[i] ? tp_sweep_pause(accountant->sweeps[i]) : UINT64_MAX;
        needed_ns = TP_MIN(needed_ns, now_ns);
    }
    tp_host_log_trim(&accountant->inputs.log, needed_ns, MOST_LOGGED / 2);
}

static void on_frame(void *state, const Tpagent__Frame *frame)
{
    struct tp_accountant *accountant = state;
    const struct tp_host_log *log = &accountant->inputs.log;
    if (log->calls.count >= MOST_LOGGED || log->samples.count >= MOST_LOGGED)
        sweep_queue(accountant, accountant->frame_ns[0], 0);
    else if (accountant->queue.ordered.count + accountant->queue.late.count >= accountant->held + SWEEP_EVERY)
        sweep_queue(accountant, accountant->frame_ns[0], FEWEST_HELD);
    memmove(accountant->frame_ns, accountant->frame_ns + 1, (HELD_FRAMES - 1) * sizeof(uint64_t));
    accountant->frame_ns[HELD_FRAMES - 1] = frame->monotonic_ns;
    tp_periods_note_unseen(&accountant->inputs.unseen, frame);
}

static bool selects(const struct tp_accountant *accountant, uint64_t time_ns)
{
    return !accountant->selects_work ||
           tp_selects_time(accountant->inputs.selection, accountant->inputs.process, time_ns);
}

static const char *collective_of(struct tp_accountant *accountant, const struct tp_geometry *geometry)
{
    while (accountant->kernels.count <= geometry->facts->id)
        TP_PUSH(accountant->kernels, (struct kernel_facts){0});
    struct kernel_facts *facts = &accountant->kernels.items[geometry->facts->id];
    if (!facts->known)
        *facts =
            (struct kernel_facts){true, tp_is_communication_kernel(geometry->name) ? geometry->name : NULL};
    return facts->collective;
}

static const struct tp_call *asker_of(const struct tp_accountant *accountant,
                                      const struct tp_execution *collective, const struct tp_origin *origin)
{
    return accountant->backward_caller && tp_is_backward_site(collective->launch->site)
               ? accountant->backward_caller
               : origin->path;
}

static void on_execution(void *state, const struct tp_execution *run)
{
    struct tp_accountant *accountant = state;
    if (!run->timed || !selects(accountant, run->start_ns))
        return;
    const struct tp_origin *origin =
        run->launch ? tp_origin_of(&accountant->inputs.blames, run->launch->site) : NULL;
    const char *collective = collective_of(accountant, run->geometry);
    uint32_t blame = origin ? origin->compute : accountant->unplaced_compute;
    if (collective)
        blame =
            tp_blame_number(&accountant->inputs.blames,
                            (struct tp_blame){.cause = TPAGENT__CAUSE__CAUSE_COMMUNICATION,
                                              .detail = collective,
                                              .stack = origin ? asker_of(accountant, run, origin) : NULL});
    *tp_work_queue_add(&accountant->queue, run->start_ns) =
        (struct tp_work){.start_ns = run->start_ns,
                         .end_ns = tp_end_ns(run->start_ns, run->duration_ns),
                         .launched_ns = run->launch ? run->launch->time_ns : 0,
                         .origin = origin,
                         .blame = blame,
                         .device = (uint8_t)TP_MIN(run->geometry->facts->device, TP_MAX_SUMMARY_DEVICES),
                         .entry = collective ? TP_ENTRY_COMMUNICATION : TP_ENTRY_COMPUTE,
                         .autotuning = run->autotuning};
}

static const char *transfer_title(const struct tp_transfer *transfer)
{
    // By TransferKind and HostMemory.
    static const char *const titles[TP_TRANSFER_KINDS][3] = {
        {"copies"},
        {"copies to the GPU", "pageable copies to the GPU", "pinned copies to the GPU"},
        {"copies to the host", "pageable copies to the host", "pinned copies to the host"},
        {"copies within the GPU"},
        {"copies between GPUs"},
        {"memsets"}};
    const char *title = titles[transfer->kind][transfer->host_memory];
    return title ? title : titles[transfer->kind][0];
}

static void on_transfer(void *state, const struct tp_transfer *transfer)
{
    struct tp_accountant *accountant = state;
    if (!selects(accountant, transfer->start_ns))
        return;
    const struct tp_origin *origin = tp_origin_of(&accountant->inputs.blames, transfer->site);
    struct tp_blame blame = {.cause = TPAGENT__CAUSE__CAUSE_COPY,
                             .detail = transfer_title(transfer),
                             .stack = origin ? origin->path : NULL};
    *tp_work_queue_add(&accountant->queue, transfer->start_ns) =
        (struct tp_work){.start_ns = transfer->start_ns,
                         .end_ns = tp_end_ns(transfer->start_ns, transfer->duration_ns),
                         .launched_ns = origin ? transfer->start_ns - transfer->queued_ns : 0,
                         .origin = origin,
                         .bytes = transfer->bytes,
                         .blame = tp_blame_number(&accountant->inputs.blames, blame),
                         .device = (uint8_t)TP_MIN(transfer->device, TP_MAX_SUMMARY_DEVICES),
                         .entry = TP_ENTRY_COPY,
                         .kind = (uint8_t)transfer->kind,
                         .pageable = transfer->host_memory == TPAGENT__HOST_MEMORY__HOST_MEMORY_PAGEABLE,
                         .guessed = !origin};
}

static bool counts_calls_of(const struct tp_accountant *accountant, const struct tp_step *step)
{
    const struct tp_process *process = accountant->inputs.process;
    return step && step->observed && tp_step_is_timed(&process->steps, step) &&
           tp_selects_step(accountant->inputs.selection, process, step);
}

static void keep_calls(struct tp_accountant *accountant)
{
    tp_book_keep(&accountant->calls, NULL, accountant->call_step ? accountant->call_step->weight : 1);
}

static void count_call(struct tp_accountant *accountant, const struct tp_host_call *call)
{
    const struct tp_steps *steps = &accountant->inputs.process->steps;
    const struct tp_step *step = tp_step_at(steps, call->start_ns, &accountant->step_hint);
    if (steps->list.count ? !counts_calls_of(accountant, step) : !selects(accountant, call->start_ns))
        return;
    if (step != accountant->call_step)
        keep_calls(accountant);
    accountant->call_step = step;
    accountant->calls.event++;
    tp_book_charge(&accountant->calls, call->blame, call->end_ns - call->start_ns);
}

static void on_timed_call(void *state, const struct tp_timed_call *call)
{
    struct tp_accountant *accountant = state;
    count_call(accountant, tp_log_call(&accountant->inputs.log, &accountant->inputs.blames, call));
}

static void on_module_event(void *state, struct tp_module *module, const Tpagent__ModuleEvent *event)
{
    struct tp_accountant *accountant = state;
    if (!event->unload)
        count_call(accountant,
                   tp_log_load(&accountant->inputs.log, &accountant->inputs.blames, module, event));
}

static void on_close_launch(void *state, struct tp_launch *launch, enum tp_launch_outcome outcome)
{
    struct tp_accountant *accountant = state;
    if (outcome == TP_LAUNCH_CAPTURED)
        tp_log_capture(&accountant->inputs.log, &accountant->inputs.blames, launch);
}

static void on_host_sample(void *state, const struct tp_host_sample *sample)
{
    struct tp_accountant *accountant = state;
    uint64_t period_ns = tp_pace_sample(&accountant->pace, &accountant->inputs.unseen, sample->time_ns);
    tp_log_sample(&accountant->inputs.log, &accountant->inputs.blames, sample, period_ns);
    const struct tp_steps *steps = &accountant->inputs.process->steps;
    if (!steps->list.count ||
        counts_calls_of(accountant, tp_step_at(steps, sample->time_ns, &accountant->step_hint))) {
        accountant->samples++;
        accountant->sampled_ns += period_ns;
    }
}

static void end_segment(void *state, struct tp_segment *segment)
{
    (void)segment;
    struct tp_accountant *accountant = state;
    accountant->kernels.count = 0;
    tp_blames_end_segment(&accountant->inputs.blames);
}

const struct tp_consumer tp_accounting = {.frame = on_frame,
                                          .module_event = on_module_event,
                                          .execution = on_execution,
                                          .close_launch = on_close_launch,
                                          .transfer = on_transfer,
                                          .timed_call = on_timed_call,
                                          .host_sample = on_host_sample,
                                          .end_segment = end_segment};

void tp_accountant_drain(struct tp_accountant *accountant)
{
    sweep_queue(accountant, UINT64_MAX, 0);
}

static void describe_steps(const struct tp_accountant *accountant, struct tp_names *names,
                           struct tp_process_steps *result)
{
    const struct tp_process *process = accountant->inputs.process;
    const struct tp_selection *selection = accountant->inputs.selection;
    const struct tp_steps *steps = &process->steps;
    bool narrowed = selection->from >= 0 || selection->to >= 0;
    *result = (struct tp_process_steps){.sought = true,
                                        .source = steps->source,
                                        .opener = tp_names_text(names, steps->glob),
                                        .warm_up = narrowed ? 0 : steps->warm_up_count,
                                        .steady = narrowed ? 0 : steps->steady_count,
                                        .all_probed = steps->all_probed,
                                        .sample_period_ns =
                                            accountant->sampled_ns / TP_MAX(accountant->samples, 1)};
    for (size_t i = 0; i < steps->list.count; i++) {
        const struct tp_step *step = &steps->list.items[i];
        if (step->warm_up || !tp_selects_step(selection, process, step))
            continue;
        result->steady += narrowed ? step->weight : 0;
        result->probed += step->probed ? step->weight : 0;
        result->call_steps += counts_calls_of(accountant, step) ? step->weight : 0;
        result->sample += steps->is_sample;
    }
}

static void add_ledger(struct tp_process_steps *result, struct tp_gpu_ledger ledger,
                       const struct tp_process *process)
{
    // Without steps any GPU counts. One that only copies during steps does not run them.
    bool counts = !process->steps.list.count || ledger.runs || (ledger.durations.count && !ledger.accounted);
    // The kernels that the recording left out would pass for idle time.
    if (process->header->n_kernel_globs) {
        tp_charges_release(&ledger.charges);
        ledger = (struct tp_gpu_ledger){ledger.device, ledger.durations, ledger.interludes, .accounted = 0};
    }
    if (counts)
        TP_PUSH(result->ledgers, ledger);
    else
        tp_gpu_ledger_release(&ledger);
}

void tp_accountant_finish(struct tp_accountant *accountant, struct tp_names *names,
                          struct tp_process_steps *result)
{
    const struct tp_process *process = accountant->inputs.process;
    describe_steps(accountant, names, result);
    bool has_work = false;
    for (size_t i = 0; i < TP_COUNT(accountant->sweeps); i++)
        has_work |= accountant->sweeps[i] != NULL;
    // Marks time the steps even if no window caught a kernel.
    if (!has_work && process->steps.list.count)
        sweep_of(accountant, 0);
    for (size_t i = 0; i < TP_COUNT(accountant->sweeps); i++) {
        if (accountant->sweeps[i])
            add_ledger(result, tp_sweep_finish(accountant->sweeps[i], names), process);
        tp_sweep_free(accountant->sweeps[i]);
    }
    keep_calls(accountant);
    result->calls = tp_book_charges(&accountant->calls, &accountant->inputs.blames, names);
    tp_book_release(&accountant->calls);
    tp_work_queue_release(&accountant->queue);
    tp_host_log_release(&accountant->inputs.log);
    tp_blames_release(&accountant->inputs.blames);
    free(accountant->inputs.unseen.list.items);
    free(accountant->kernels.items);
    free(accountant);
}

void tp_account_for_process(const struct tp_process *process, const struct tp_selection *selection,
                            struct tp_step_watcher watcher, struct tp_names *names,
                            struct tp_process_steps *result)
{
    struct tp_accountant *accountant = tp_accountant_new(process, selection);
    accountant->inputs.watcher = watcher;
    for (size_t i = 0; i < process->segments.count; i++)
        tp_peek_at_segment(&process->segments.items[i], &tp_accounting, accountant);
    tp_accountant_drain(accountant);
    tp_accountant_finish(accountant, names, result);
}
