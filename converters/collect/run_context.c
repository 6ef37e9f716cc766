#include "converters/collect/run_context.h"

#include "converters/collect/operator_context.h"
#include "converters/collect/step_time.h"
#include "converters/steps/step_finder.h"
#include "converters/trace/stacks.h"

enum {
    // What was learnt is dropped between segments once it has this many contexts and places.
    MAX_REMEMBERED = 1 << 18,
    MAX_RUNS_OF_A_PLACE = 1 << 14,
};

// A kernel with its grid, stream and Python stack.
struct place {
    // The step in which it last ran, and how often.
    const struct tp_step *step;
    size_t runs;
    // For each run in the latest sampled step that had it. An element may be NULL.
    TP_ARRAY(struct tp_known_context *) inferred;
};

struct tp_run_contexts {
    const struct tp_selection *selection;
    const struct tp_process *process;
    size_t step_hint;
    // The latest step, and whether the join delivers all its runs.
    const struct tp_step *step;
    bool is_whole;
    // These last for several segments, and go by content.
    struct tp_names *names;
    struct tp_map contexts;
    struct tp_map places;
    // These go by the addresses of one segment's entries.
    struct tp_contexts described;
    struct tp_map places_by_entries;
    // The latest range that lay outside all of XLA's.
    const struct tp_range *plain_range;
};

struct tp_run_contexts *tp_run_contexts_new(struct tp_trace *trace)
{
    tp_find_all_steps(trace);
    struct tp_run_contexts *contexts = tp_alloc(1, sizeof *contexts);
    contexts->selection = &trace->selection;
    return contexts;
}

static void forget_segment(struct tp_run_contexts *contexts)
{
    tp_contexts_release(&contexts->described);
    contexts->plain_range = NULL;
    tp_map_release(&contexts->places_by_entries);
}

static void forget_all(struct tp_run_contexts *contexts)
{
    TP_EACH(entry, contexts->places.entries)
        free(((struct place *)entry->value)->inferred.items);
    tp_map_release(&contexts->places);
    tp_map_release(&contexts->contexts);
    tp_names_free(contexts->names);
}

void tp_run_contexts_free(struct tp_run_contexts *contexts)
{
    forget_segment(contexts);
    forget_all(contexts);
    free(contexts);
}

void tp_run_contexts_begin_segment(struct tp_run_contexts *contexts, const struct tp_segment *segment)
{
    forget_segment(contexts);
    size_t remembered = contexts->contexts.entries.count + contexts->places.entries.count;
    if (segment->process != contexts->process || !remembered || remembered > MAX_REMEMBERED) {
        forget_all(contexts);
        contexts->names = contexts->described.names = tp_names_new();
        contexts->process = segment->process;
        contexts->described.backward_caller = segment->process->backward_caller;
        contexts->step_hint = 0;
    }
    TP_EACH(entry, contexts->contexts.entries)
        ((struct tp_known_context *)entry->value)->slot = NULL;
}

static struct tp_known_context *intern(struct tp_run_contexts *contexts, struct tp_key key, bool inferred)
{
    key.inferred = inferred;
    key.inputs = inferred ? NULL : key.inputs;
    struct tp_known_context *context = tp_map_value(&contexts->contexts, &key, sizeof key, sizeof *context);
    context->key = key;
    return context;
}

static struct tp_known_context *observed_context(struct tp_run_contexts *contexts,
                                                 const struct tp_execution *run)
{
    if (!run->scope && (run->range == contexts->plain_range || !tp_xla_range(run->range))) {
        contexts->plain_range = run->range;
        return NULL;
    }
    const struct tp_key *key = tp_operator_context(&contexts->described, run->scope, run->site, run->range);
    return tp_has_context(key) ? intern(contexts, *key, false) : NULL;
}

// The native stack is left out, since PyTorch dispatches by another path while operators are recorded.
static struct place *place_of(struct tp_run_contexts *contexts, const struct tp_execution *run)
{
    const void *entries[] = {run->geometry, run->site->python_stack};
    struct tp_map_entry *known =
        tp_map_put(&contexts->places_by_entries, (const void *)entries, sizeof entries);
    if (known->value)
        return known->value;
    const Tpagent__Geometry *facts = run->geometry->facts;
    const uintptr_t content[] = {(uintptr_t)tp_names_text(contexts->names, facts->name),
                                 (uintptr_t)tp_describe_stack(contexts->names, run->site->python_stack, NULL),
                                 facts->device,
                                 facts->stream,
                                 facts->grid[0],
                                 facts->grid[1],
                                 facts->grid[2]};
    return known->value = tp_map_value(&contexts->places, content, sizeof content, sizeof(struct place));
}

struct tp_run_context tp_run_context_of(struct tp_run_contexts *contexts, const struct tp_execution *run)
{
    const struct tp_process *process = contexts->process;
    const struct tp_step *step = tp_step_at(&process->steps, tp_launched_ns(run), &contexts->step_hint);
    struct tp_run_context result = {step, observed_context(contexts, run)};
    if (step && step != contexts->step) {
        contexts->step = step;
        contexts->is_whole = step->observed && tp_selects_step(contexts->selection, process, step);
    }
    if (!step || !contexts->is_whole || run->node || !run->site || run->autotuning ||
        (!step->has_operators && !contexts->places.entries.count))
        return result;
    struct place *place = place_of(contexts, run);
    size_t position = place->step == step ? place->runs : 0;
    place->step = step;
    place->runs = position + 1;
    if (step->has_operators && position < MAX_RUNS_OF_A_PLACE) {
        place->inferred.count = position;
        TP_PUSH(place->inferred, result.context ? intern(contexts, result.context->key, true) : NULL);
    } else if (!result.context && position < place->inferred.count) {
        result.context = place->inferred.items[position];
    }
    return result;
}
