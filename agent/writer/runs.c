#include "agent/writer/runs.h"

#include "agent/core/losses.h"
#include "agent/core/mailbox.h"
#include "agent/core/progress.h"
#include "agent/core/settings.h"
#include "agent/writer/awaited_launches.h"
#include "agent/writer/batch.h"
#include "agent/writer/body_runs.h"
#include "agent/writer/collectives.h"
#include "agent/writer/dictionary.h"
#include "agent/writer/nodes.h"

// How long a launch whose number of runs is not certain stays open without one.
#define UNCERTAIN_LAUNCH_LIFE (20 * TP_SECOND)

enum {
    MAX_OPEN_LAUNCHES = 1 << 17,
    MAX_CARRIED_BYTES = 8 << 20,
    // Kernels that are queued in time follow each other more closely than this.
    IDLE_GAP_NS = 2500,
};

static struct {
    uint64_t written, first_run_ns, warm_up_end_ns;
    // Of the last timed run in this frame.
    uint64_t last_end_ns;
    uint64_t latest_correlation;
    uint64_t abandoned;
    uint64_t without_launch;
    struct tp_recorded_load load;
    struct tp_budget_window latest_window;
} runs;

// CUPTI's ids wrap at 32 bits. Those in flight together are never 2^31 apart.
static uint64_t widen(uint32_t correlation)
{
    uint64_t latest = runs.latest_correlation;
    return runs.latest_correlation =
               latest ? latest + (uint64_t)(int32_t)(correlation - (uint32_t)latest) : correlation;
}

static void add_row(void (*add)(const struct tp_launch_row *row), struct tp_awaited_launch *launch)
{
    struct tp_launch_row row = {.correlation = launch->correlation,
                                .time_ns = launch->time_ns,
                                .call_ticks = launch->call_ticks,
                                .own_ticks = launch->own_ticks};
    row.site = tp_dictionary_id(launch->context.site);
    row.arguments = tp_dictionary_id(launch->context.arguments);
    row.range = tp_dictionary_id(launch->context.range);
    row.scope = tp_dictionary_id(launch->context.scope);
    row.scopes_entered = row.scope ? launch->context.scopes_entered : 0;
    launch->segment_stamp = tp_segment_stamp;
    add(&row);
}

static void give_up_on(const struct tp_awaited_launch *launch)
{
    if (launch->unwanted)
        return;
    bool is_loss = launch->runs_known && launch->runs_to_come;
    runs.abandoned += is_loss ? launch->runs_to_come : 0;
    tp_batch_add_to_list(is_loss ? TP_COLUMN(closures, abandoned) : TP_COLUMN(closures, finished),
                         launch->correlation);
}

struct expiry {
    // Launches that have been quiet since before these times are closed.
    uint64_t any_before_ns;
    uint64_t uncertain_before_ns;
    // Of those that stay.
    uint64_t oldest_ns;
    uint64_t oldest_replay_ns;
};

static bool keep_unless_expired(struct tp_awaited_launch *launch, void *argument)
{
    struct expiry *expiry = argument;
    uint64_t active_ns = tp_max(launch->time_ns, launch->last_run_ns);
    bool is_uncertain = launch->unwanted || !launch->runs_known;
    if (active_ns < expiry->any_before_ns || (is_uncertain && active_ns < expiry->uncertain_before_ns)) {
        give_up_on(launch);
        return false;
    }
    expiry->oldest_ns = tp_min(expiry->oldest_ns, active_ns);
    if (launch->is_replay)
        expiry->oldest_replay_ns = tp_min(expiry->oldest_replay_ns, launch->time_ns);
    return true;
}

static struct expiry expire(uint64_t any_before_ns, uint64_t uncertain_before_ns)
{
    struct expiry expiry = {any_before_ns, uncertain_before_ns, UINT64_MAX, UINT64_MAX};
    tp_awaited_launches_filter(keep_unless_expired, &expiry);
    return expiry;
}

// Closes the older half of the period that the open launches span, until a quarter of the room is free.
static void make_room(void)
{
    uint64_t now = tp_now();
    uint64_t oldest_ns = expire(0, 0).oldest_ns;
    while (tp_awaited_launch_count() > MAX_OPEN_LAUNCHES / 4 * 3)
        oldest_ns = expire(oldest_ns + (tp_max(now, oldest_ns) - oldest_ns) / 2 + 1, 0).oldest_ns;
}

static void keep_open(const struct tp_awaited_launch *fields)
{
    if (tp_awaited_launch_count() >= MAX_OPEN_LAUNCHES)
        make_room();
    struct tp_awaited_launch *same_id = tp_awaited_launch((uint32_t)fields->correlation);
    if (same_id) {
        give_up_on(same_id);
        tp_awaited_launch_remove(same_id);
    }
    if (!tp_awaited_launch_add(fields)) {
        give_up_on(fields);
        tp_add_relaxed(&tp_lost.contexts, 1);
    }
}

void tp_runs_add_launch(const struct tp_launch_record *record)
{
    struct tp_awaited_launch launch = {
        .correlation = widen(record->correlation),
        .time_ns = record->time_ns,
        .call_ticks = record->call_ticks,
        .own_ticks = record->own_ticks,
        .window = record->window,
        .runs_to_come = record->runs,
        .runs_known = record->runs_known,
        .unwanted = record->outcome == TP_OUTCOME_UNWANTED,
        .is_replay = record->site.api == TPAGENT__API__API_GRAPH_LAUNCH,
    };
    tp_body_runs_note_launch(record);
    tp_note_progress(&tp_program_progress.launch_ns, record->time_ns);
    if (launch.unwanted) {
        launch.is_replay = false;
        keep_open(&launch);
        return;
    }
    launch.context = tp_context_of(record);
    add_row(tp_batch_add_launches, &launch);
    if (record->window.number > runs.latest_window.number)
        runs.latest_window = record->window;
    if (record->outcome == TP_OUTCOME_CAPTURED || (launch.context.site && launch.context.site->autotuning))
        runs.warm_up_end_ns = tp_max(runs.warm_up_end_ns, record->time_ns);

    if (record->outcome == TP_OUTCOME_FAILED)
        tp_batch_add_to_list(TP_COLUMN(closures, failed), launch.correlation);
    else if (record->outcome == TP_OUTCOME_CAPTURED)
        tp_batch_add_to_list(TP_COLUMN(closures, captured), launch.correlation);
    else if (launch.runs_known && !launch.runs_to_come)
        give_up_on(&launch);
    else
        keep_open(&launch);
}

bool tp_runs_has_launch(uint32_t correlation)
{
    return tp_awaited_launch(correlation);
}

static uint32_t window_id(struct tp_budget_window window)
{
    return window.number
               ? tp_dictionary_id(tp_definition_intern(TP_DEFINITION_WINDOW, &window, sizeof window))
               : 0;
}

// False for a run without times.
static bool add_times(struct tp_execution_row *row, const struct tp_gpu_event *run,
                      const struct tp_awaited_launch *launch)
{
    bool is_spoiled = run->node && launch && launch->time_ns < atomic_load(&tp_lost.spoiled_replays_end_ns);
    if (!run->start_ns || run->end_ns < run->start_ns || is_spoiled) {
        tp_batch_add_to_list(TP_COLUMN(executions, untimed), tp_batch_length(TP_COLUMN(executions, gap_ns)));
        return false;
    }
    if (run->start_ns > runs.last_end_ns + IDLE_GAP_NS) {
        runs.load.awaited_launches += !run->node;
        runs.load.nodes_of_awaited_replays +=
            run->node && launch && !launch->last_run_ns ? launch->runs_to_come : 0;
    }
    row->gap_ns = run->start_ns - runs.last_end_ns;
    row->duration_ns = run->end_ns - run->start_ns;
    runs.last_end_ns = run->end_ns;
    if (!runs.first_run_ns || run->start_ns < runs.first_run_ns)
        runs.first_run_ns = run->start_ns;
    return true;
}

static void count_run_of(struct tp_awaited_launch *launch, const struct tp_gpu_event *run)
{
    launch->last_run_ns = run->end_ns;
    if (!launch->runs_known || !launch->runs_to_come || --launch->runs_to_come)
        return;
    if (launch->is_replay)
        give_up_on(launch);
    tp_awaited_launch_remove(launch);
}

void tp_runs_add_run(const struct tp_gpu_event *run)
{
    struct tp_awaited_launch *launch = tp_awaited_launch(run->correlation);
    runs.load.runs++;
    runs.load.replayed_runs += run->node != 0;
    if (launch && launch->unwanted) {
        count_run_of(launch, run);
        return;
    }
    struct tp_run_origin origin =
        launch ? (struct tp_run_origin){launch->context, launch->time_ns} : (struct tp_run_origin){0};
    if (launch && launch->segment_stamp != tp_segment_stamp)
        add_row(tp_batch_add_carried, launch);
    struct tp_execution_row row = {.correlation = launch ? launch->correlation : widen(run->correlation)};
    row.node = run->node ? tp_node_id(run, launch ? launch->time_ns : 0, &origin) : 0;
    row.geometry = tp_dictionary_id(tp_geometry_named_by(tp_definition(run->geometry), origin.context.site));
    row.window = window_id(launch ? launch->window : runs.latest_window);
    bool is_timed = add_times(&row, run, launch);
    tp_collectives_add_run(run, &origin, launch, is_timed);
    if (is_timed)
        tp_note_progress(&tp_program_progress.launch_ns, run->end_ns);
    tp_batch_add_executions(&row);
    runs.written++;
    if (launch)
        count_run_of(launch, run);
    else
        runs.without_launch++;
}

static uint64_t runs_dropped(void)
{
    return tp_load_relaxed(&tp_lost.cupti_dropped) + tp_load_relaxed(&tp_lost.overflow_runs);
}

void tp_runs_give_up_before(uint64_t time_ns)
{
    expire(time_ns, 0);
}

void tp_runs_finish_frame(bool process_ends)
{
    runs.last_end_ns = 0;
    tp_post_load(runs.load);
    runs.load = (struct tp_recorded_load){0};
    uint64_t now = tp_now();
    uint64_t long_ago_ns = now - tp_min(now, UNCERTAIN_LAUNCH_LIFE);
    // Without known drops, an old launch is a long kernel.
    bool expects_gaps = runs_dropped() > runs.abandoned;
    uint64_t any_before_ns = expects_gaps ? long_ago_ns : 0;
    tp_nodes_prune(expire(process_ends ? UINT64_MAX : any_before_ns, long_ago_ns).oldest_replay_ns);
    tp_store_relaxed(&tp_program_progress.has_open_launches, tp_awaited_launch_count() > 0);
}

void tp_runs_fill_totals(Tpagent__Totals *totals, bool process_ends)
{
    uint64_t missing = runs.abandoned + (process_ends ? tp_load_relaxed(&tp_lost.runs_without_launch) : 0);
    totals->runs = runs.written;
    totals->first_run_ns = runs.first_run_ns;
    totals->warm_up_end_ns = tp_max(totals->warm_up_end_ns, runs.warm_up_end_ns);
    totals->unreported_runs = missing - tp_min(missing, runs.without_launch + runs_dropped());
}

// A segment's first frame must stay a small part of the disk cap. The others are carried when their runs
// come.
static bool carry(struct tp_awaited_launch *launch, void *unused)
{
    (void)unused;
    size_t room = tp_min(MAX_CARRIED_BYTES, tp_settings.max_disk / 32);
    if (!launch->unwanted &&
        tp_batch_dictionary_size() + tp_batch_length(TP_COLUMN(carried, time_ns)) * sizeof(uint64_t) < room)
        add_row(tp_batch_add_carried, launch);
    return true;
}

void tp_runs_carry_open_launches(void)
{
    tp_awaited_launches_filter(carry, NULL);
}

static bool mark(struct tp_awaited_launch *launch, void *unused)
{
    (void)unused;
    tp_context_mark(&launch->context);
    return true;
}

void tp_runs_mark(void)
{
    tp_awaited_launches_filter(mark, NULL);
}
