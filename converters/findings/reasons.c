#include "converters/findings/reasons.h"

#include "converters/findings/cause_text.h"
#include "converters/knowledge/naming.h"
#include "converters/knowledge/short_names.h"
#include "converters/profile/gpu_state.h"
#include "converters/profile/query.h"
#include "converters/query/step_profile.h"
#include "converters/util/units.h"

#include <math.h>

// A cause that is in fewer of the steps says so.
#define MOST_STEPS 0.9

enum {
    PEER,
    LATE,
    SIDES,
    KERNEL_NAME_WIDTH = 60,
};

struct inquiry {
    struct tp_names *names;
    struct tp_process_summary *processes[SIDES];
    struct tp_step_profile profiles[SIDES];
    struct tp_reason reason;
    struct tp_buffer text;
};

// Something that both ranks may have, for one step.
struct row {
    double runs[SIDES];
    double ns[SIDES];
    // The late rank's largest example.
    const struct tp_row *charge;
};

static struct row *row_of(struct tp_map *rows, const void *key, size_t size)
{
    struct tp_map_entry *entry = tp_map_put(rows, key, size);
    return entry->value = entry->value ? entry->value : tp_alloc(1, sizeof(struct row));
}

// The entry in which the late rank spends most beyond its peer, or NULL.
static const struct tp_map_entry *largest_excess(const struct tp_map *rows)
{
    const struct tp_map_entry *top = NULL;
    double most_ns = 0;
    for (size_t i = 0; i < rows->entries.count; i++) {
        const struct row *row = rows->entries.items[i].value;
        top = row->ns[LATE] - row->ns[PEER] > most_ns ? &rows->entries.items[i] : top;
        most_ns = fmax(most_ns, row->ns[LATE] - row->ns[PEER]);
    }
    return top;
}

// Both ranks wait at the same lines, so idle time after a wait goes to the code that follows it. Brief
// gaps add up only where a rank waits very often, so they stay with the wait.
static struct tp_key between_ranks(struct tp_key blame)
{
    if (blame.brief)
        return tp_wait_alone(blame);
    if (blame.cause == TP_CAUSE_WAIT && blame.other)
        blame = tp_code_after_wait(blame);
    if (blame.cause == TP_CAUSE_HOST_CODE && !blame.inferred)
        blame.other = NULL;
    return blame;
}

static void explain_charges(struct inquiry *inquiry)
{
    struct tp_map rows = {0};
    for (size_t side = 0; side < SIDES; side++) {
        const struct tp_table *charges = &inquiry->profiles[side].costs;
        for (size_t i = 0; i < charges->rows.count; i++) {
            const struct tp_row *charge = &charges->rows.items[i];
            struct tp_key key = tp_cause_identity(inquiry->names, between_ranks(charge->key));
            if (key.cause == TP_CAUSE_COMMUNICATION)
                continue;
            // One gap's code has two rows, of which only one may know the launch before the gap.
            key.other = key.cause == TP_CAUSE_HOST_CODE ? NULL : key.other;
            struct row *row = row_of(&rows, &key, sizeof key);
            row->ns[side] += charge->sum.ns;
            row->charge = side == LATE && !row->charge ? charge : row->charge;
        }
    }
    const struct tp_map_entry *top = largest_excess(&rows);
    const struct tp_row *charge = top ? ((struct row *)top->value)->charge : NULL;
    struct tp_key blame = charge ? between_ranks(charge->key) : (struct tp_key){0};
    char *text = tp_cause_text(&blame);
    tp_buffer_text(&inquiry->text, text);
    free(text);
    if (charge && tp_step_share(&inquiry->profiles[LATE], charge) < MOST_STEPS)
        tp_buffer_printf(&inquiry->text, ", in %s of the steps", tp_share_figure(charge->sum.steps, 1).text);
    inquiry->reason = (struct tp_reason){.kind = tp_cause_names[blame.cause], .stack = blame.stack};
    tp_map_free(&rows, free);
}

// From a kernel with its shape and the user's line to struct row.
static struct tp_map kernel_rows(struct inquiry *inquiry)
{
    struct tp_map rows = {0};
    for (size_t side = 0; side < SIDES; side++) {
        struct tp_summary alone = {.processes = {&inquiry->processes[side], 1}};
        struct tp_table groups =
            tp_query(&alone, TP_KERNEL_ROWS, TP_BY(kernel) | TP_BY(shape) | TP_BY(stack), TP_IN_STEADY);
        // Steady rows hold more than the ledger's steps, so they are scaled by their runs.
        double scale = inquiry->profiles[side].runs / fmax(tp_table_observed(&groups).count, 1);
        for (size_t i = 0; i < groups.rows.count; i++) {
            struct tp_key key = groups.rows.items[i].key;
            if (tp_is_communication_kernel(key.kernel))
                continue;
            key.stack = tp_user_path(inquiry->names, key.stack);
            struct row *row = row_of(&rows, &key, sizeof key);
            row->runs[side] += scale * (double)groups.rows.items[i].stats.count;
            row->ns[side] += scale * (double)groups.rows.items[i].stats.total_ns;
        }
        tp_table_release(&groups);
    }
    return rows;
}

// The part of the late rank's excess that is due to equal launches taking longer.
static double slower_ns(const struct tp_map *rows)
{
    double ns = 0;
    for (size_t i = 0; i < rows->entries.count; i++) {
        const struct row *row = rows->entries.items[i].value;
        double runs = fmin(row->runs[LATE], row->runs[PEER]);
        ns += runs > 0 ? runs * (row->ns[LATE] / row->runs[LATE] - row->ns[PEER] / row->runs[PEER]) : 0;
    }
    return ns;
}

static bool explain_gpu(struct inquiry *inquiry, double slowdown)
{
    struct tp_gpu_state peer =
        tp_gpu_state_of(&(struct tp_summary){.processes = {&inquiry->processes[PEER], 1}});
    struct tp_gpu_state late =
        tp_gpu_state_of(&(struct tp_summary){.processes = {&inquiry->processes[LATE], 1}});
    enum tp_gauge_kind clock;
    if (tp_clock_slowdown(&peer, &late, &clock) >= slowdown / 2) {
        inquiry->reason.kind = "clock";
        tp_buffer_printf(&inquiry->text, "its GPU's %sclock is %.0f MHz against %.0f MHz",
                         clock == TP_GAUGE_CLOCK_MHZ ? "" : "memory ", tp_gauge_mean(&late, clock),
                         tp_gauge_mean(&peer, clock));
        tp_say_clock_reasons(&inquiry->text, ", held back by ", &late);
    } else if (tp_has_more_company(&peer, &late)) {
        inquiry->reason.kind = "shared_gpu";
        tp_buffer_text(&inquiry->text, "its kernels are slower, and another process is on its GPU");
    }
    return inquiry->reason.kind != NULL;
}

static void explain_compute(struct inquiry *inquiry, double excess_ns)
{
    struct tp_map rows = kernel_rows(inquiry);
    double slower = slower_ns(&rows);
    double slowdown = slower / fmax(inquiry->profiles[PEER].ns[TP_ENTRY_COMPUTE], 1);
    bool more_work = slower < excess_ns / 2;
    if (more_work || !explain_gpu(inquiry, slowdown)) {
        inquiry->reason.kind = more_work ? "more_work" : "slower_kernels";
        if (more_work)
            tp_buffer_text(&inquiry->text, "it has more work");
        else
            tp_buffer_printf(&inquiry->text, "the same kernels take %s longer",
                             tp_share_figure(slowdown, 1).text);
        const struct tp_map_entry *top = largest_excess(&rows);
        if (top) {
            const struct tp_key *key = (const struct tp_key *)top->key;
            char *name = tp_unique_kernel_name(NULL, key->kernel, KERNEL_NAME_WIDTH);
            char *place = tp_place_text(inquiry->reason.stack = key->stack, 2);
            tp_buffer_printf(&inquiry->text, ", above all %s%s%s", name, place[0] ? " in " : "", place);
            free(place);
            free(name);
        }
    }
    tp_map_free(&rows, free);
}

struct tp_reason tp_explain_lateness(struct tp_names *names, const struct tp_late_rank *late)
{
    struct inquiry inquiry = {.names = names, .processes = {late->peer->process, late->member->process}};
    for (size_t side = 0; side < SIDES; side++)
        inquiry.profiles[side] = tp_process_steps(names, &inquiry.processes[side]);
    double excess_ns[TP_ENTRIES];
    for (size_t entry = 0; entry < TP_ENTRIES; entry++)
        excess_ns[entry] = inquiry.profiles[LATE].ns[entry] - inquiry.profiles[PEER].ns[entry];

    const Tpagent__Header *header = late->member->process->header;
    tp_buffer_printf(&inquiry.text, "rank %d on %s holds the others for %s a step: ", header->rank,
                     header->host, tp_duration_figure(late->held_ns).text);
    if (excess_ns[TP_ENTRY_COMPUTE] > excess_ns[TP_ENTRY_COPY] + excess_ns[TP_ENTRY_IDLE])
        explain_compute(&inquiry, excess_ns[TP_ENTRY_COMPUTE]);
    else
        explain_charges(&inquiry);
    inquiry.reason.sentence = tp_buffer_take(&inquiry.text);
    for (size_t side = 0; side < SIDES; side++)
        tp_step_profile_release(&inquiry.profiles[side]);
    return inquiry.reason;
}
