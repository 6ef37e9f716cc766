#include "converters/knowledge/ways_in.h"

#include "converters/knowledge/frames.h"
#include "converters/knowledge/owners.h"
#include "converters/profile/query.h"
#include "proto/hash.h"

#include <pthread.h>

// From a line's identity to its enum tp_way_in.
static struct {
    pthread_mutex_t lock;
    struct tp_map lines;
} ways_in = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct tp_map *lines_of_one_process;

static struct tp_map *known_lines(void)
{
    return lines_of_one_process ? lines_of_one_process : &ways_in.lines;
}

// It survives a move of the program, and edits above the line if its text is known.
static uint64_t identity_of(const struct tp_call *call)
{
    uint64_t hash = tp_hash_text(call->source[0] ? call->source_digest : call->line, call->source);
    return tp_hash_text(tp_hash_text(hash, tp_base_name(call->file)), call->function);
}

static void note(uint64_t line, enum tp_way_in way_in)
{
    pthread_mutex_lock(&ways_in.lock);
    enum tp_way_in *known = tp_map_value(known_lines(), &line, sizeof line, sizeof *known);
    *known = TP_MAX(*known, way_in);
    pthread_mutex_unlock(&ways_in.lock);
}

enum tp_way_in tp_way_in_of(const struct tp_call *own)
{
    if (!own || !own->line)
        return TP_NO_WAY_IN;
    uint64_t line = identity_of(own);
    pthread_mutex_lock(&ways_in.lock);
    const enum tp_way_in *known = tp_map_get(known_lines(), &line, sizeof line);
    enum tp_way_in way_in = known ? *known : TP_NO_WAY_IN;
    pthread_mutex_unlock(&ways_in.lock);
    return way_in;
}

// A line that calls a model itself is none, whichever package the model is from.
static void note_lines_above_models(const struct tp_call *stack)
{
    bool has_model = false, is_called_by_package = false;
    for (const struct tp_call *call = stack, *callee = NULL; call && call->line;
         callee = call, call = call->caller) {
        if (tp_frame_sign(TP_FRAME_MODULE_CALL, call->file, call->function)) {
            has_model = true;
            is_called_by_package = false;
        } else if (has_model && tp_is_own_line(call, callee)) {
            if (is_called_by_package)
                note(identity_of(call), TP_ONE_WAY_IN);
            is_called_by_package = false;
        } else if (has_model && !is_called_by_package) {
            is_called_by_package = tp_is_package_line(call);
        }
    }
}

// Threads that begin alike count as one.
static const char *thread_of(const struct tp_call *stack)
{
    return tp_outermost_call(stack)->file;
}

static bool is_python(const struct tp_row *row)
{
    return row->key.stack && row->key.stack->line;
}

// In the thread that launches most. Steady rows also hold what ran between the steps and after them, so a
// line has the whole loop if the others together launch in fewer than half of the steps.
static void note_lines_above_loop(const struct tp_table *stacks, double steps)
{
    TP_SCOPED(tp_table) threads = {0}, lines = {0};
    TP_EACH(row, stacks->rows)
        if (is_python(row))
            tp_table_row(&threads, &(struct tp_key){.detail = thread_of(row->key.stack)})->sum.ns +=
                row->sum.count;
    if (!threads.rows.count)
        return;
    tp_table_sort(&threads);
    const struct tp_row *busiest = &threads.rows.items[0];
    TP_EACH(row, stacks->rows)
        if (is_python(row) && thread_of(row->key.stack) == busiest->key.detail)
            for (const struct tp_call *call = row->key.stack; call; call = call->caller)
                tp_table_row(&lines, &(struct tp_key){.stack = call})->sum.count += row->sum.count;
    TP_EACH(line, lines.rows)
        if (busiest->sum.ns - line->sum.count < fmax(steps, 1) / 2 && tp_is_user_call(line->key.stack))
            note(identity_of(line->key.stack), TP_ONLY_WAY_IN);
}

void tp_find_ways_in(const struct tp_process_summary *process)
{
    TP_SCOPED(tp_map) seen = {0};
    TP_EACH(row, process->tables[TP_KERNEL_ROWS].rows)
        if (tp_map_add(&seen, (const void *)&row->key->stack, sizeof(void *)))
            note_lines_above_models(row->key->stack);
    // A few kernels share lines that the loop does not.
    if (!process->sought_steps || process->header->n_kernel_globs ||
        (process->selection[0] && strcmp(process->selection, "--steady") != 0))
        return;
    // A graph's kernels have the stacks of its capture, and its rows those of its replays.
    static const enum tp_breakdown breakdowns[] = {TP_KERNEL_ROWS, TP_GRAPH_ROWS};
    for (size_t i = 0; i < TP_COUNT(breakdowns); i++) {
        TP_SCOPED(tp_table) stacks = {0};
        tp_add_rows(&stacks, process, breakdowns[i], TP_BY(stack), TP_IN_STEADY);
        note_lines_above_loop(&stacks, (double)process->steps.steady);
    }
}

struct tp_own_ways_in tp_own_ways_in_of(const struct tp_process_summary *process)
{
    lines_of_one_process = tp_alloc(1, sizeof *lines_of_one_process);
    tp_find_ways_in(process);
    return (struct tp_own_ways_in){lines_of_one_process};
}

void tp_own_ways_in_release(struct tp_own_ways_in *own)
{
    if (own->lines)
        tp_map_release(own->lines);
    free(own->lines);
    lines_of_one_process = NULL;
}
