// Files steps by their size: what their marks say, and what their runs show. One thread at a time.
#pragma once

#include "converters/collect/pauses.h"
#include "converters/collect/step_time.h"

// What a step launched, on all GPUs.
struct tp_step_launches {
    uint64_t blocks;
    // The id of the first graph, if it has replays.
    uint32_t graph;
    uint32_t replays;
    // The first tensor that a layer of the model was given, where operators were recorded.
    const char *input;
    // There too: the samples of its backward passes, and of the forward pass that is under way.
    uint32_t samples;
    uint32_t open_samples;
    bool in_forward;
    // The sum of a hash of each run's kernel and grid.
    uint32_t signature;
    // A thread was seen blocked between the step before and this one.
    bool follows_wait;
};

struct tp_step_loads {
    const struct tp_steps *steps;
    struct tp_names *names;
    // One for each listed step.
    struct tp_step_launches *launches;
    // By the ids of the segment's scopes: their input. The caller empties it when that ends.
    TP_ARRAY(struct tp_scope_input {
        // Empty for none, and NULL until it is sought.
        const char *text;
        // 0 unless its first dimension counts samples.
        uint32_t samples;
    })
    inputs;
};

// Borrows both.
struct tp_step_loads tp_step_loads_make(const struct tp_steps *steps, struct tp_names *names);
void tp_step_loads_release(struct tp_step_loads *loads);
void tp_note_step_scope(struct tp_step_loads *loads, struct tp_step_launches *own,
                        const struct tp_scope *scope, struct tp_work *work);

// For each timed run that was launched in a listed step, before that step is filed. Completes its work.
static inline void tp_note_step_run(struct tp_step_loads *loads, const struct tp_step *step,
                                    const struct tp_execution *run, struct tp_work *work)
{
    struct tp_step_launches *own = &loads->launches[step - loads->steps->list.items];
    const uint32_t *grid = run->geometry->facts->grid;
    uint64_t blocks = (uint64_t)grid[0] * grid[1] * grid[2];
    own->blocks += blocks;
    own->signature += (uint32_t)blocks * work->kernel;
    if (run->node && run->launch && run->launch->runs == 1 && !run->launch->carried && !own->replays++)
        own->graph = run->node->facts->graph;
    if (run->scope)
        tp_note_step_scope(loads, own, run->scope, work);
}

// For each work of a step by its start, since the backward pass's thread reports apart. A forward pass counts
// once a backward pass follows, so a model that is called twice on a batch has it once.
static inline void tp_note_step_pass(struct tp_step_launches *own, const struct tp_work *work)
{
    if (work->is_backward && own->in_forward) {
        own->samples += own->open_samples;
        own->in_forward = false;
    } else if (work->has_input && !own->in_forward) {
        own->open_samples = work->samples;
        own->in_forward = true;
    }
}

// Sets input_samples and signatures.
void tp_describe_sizes(const struct tp_step_loads *loads, Tpagent__Steps *result, struct tp_arena *memory);

// What one GPU showed of a step that is timed or in the ledger.
struct tp_swept_step {
    const struct tp_step *step;
    uint64_t ns;
    bool in_step_time;
    // All of its launches were seen. Otherwise the rest is 0.
    bool was_seen;
    // A float, since it then takes no room.
    float own_ns;
    uint64_t compute_ns;
    struct tp_host_time host;
    // As the key's.
    uint64_t next_blocks;
};

struct tp_key tp_size_of_step(const struct tp_step_loads *loads, const struct tp_swept_step *swept);

// Adds it to one GPU's rows, whose number stays bounded.
void tp_file_step_load(const struct tp_step_loads *loads, struct tp_table *rows,
                       const struct tp_swept_step *swept);
// Adds those rows to TP_LOAD_ROWS or TP_PACED_ROWS.
void tp_store_step_loads(const struct tp_step_loads *loads, struct tp_table *rows, uint32_t device,
                         struct tp_table *stored);
