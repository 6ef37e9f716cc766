#include "agent/context/torch/operators.h"

#include "agent/context/steps/marks.h"
#include "agent/context/torch/flags.h"
#include "agent/context/torch/generated.h"
#include "agent/context/torch/module_paths.h"
#include "agent/context/torch/readings.h"
#include "agent/context/torch/scopes.h"
#include "agent/context/torch/start_callback.h"
#include "agent/context/torch/switch.h"
#include "agent/context/triton/bridge.h"
#include "agent/core/mode.h"
#include "agent/core/settings.h"
#include "proto/hash.h"

#include <errno.h>

struct operator_state {
    // Inside the start callback, where a signal handler's Python code can run further operators.
    bool busy;
    struct tp_open_records open;
    struct tp_bytes scratch;
    // The calls of the last launch's chain.
    struct tp_bytes launched_calls;
};

static void release_state(void *part)
{
    struct operator_state *state = part;
    tp_open_records_free(&state->open);
    tp_bytes_free(&state->scratch);
    tp_bytes_free(&state->launched_calls);
}

TP_THREAD_PART(state_of, struct operator_state, release_state)

static void learn(const struct tp_model_frames *frames)
{
    tp_module_paths_learn(frames);
    for (unsigned i = 0; i < frames->count; i++)
        if (!frames->items[i].module)
            tp_generated_learn(frames->items[i].frame);
}

static void start_operator(struct operator_state *state, const struct tp_torch_record *record,
                           const tp_py_frame *innermost)
{
    // Most operators are called by another one, with no Python in between.
    const struct tp_open_record *outer = tp_innermost_record(&state->open);
    bool is_nested = outer && outer->kind == TP_SCOPE_KIND(OPERATOR) && outer->innermost_frame == innermost;
    struct tp_torch_sequence sequence = tp_torch_sequence_of(record);
    if (is_nested && sequence.number < 0) {
        tp_open_records_push(&state->open, record, innermost, outer->frames_outside);
        return;
    }
    struct tp_model_frames frames;
    tp_find_model_frames(innermost, &frames);
    if (!is_nested && !frames.is_compiling) {
        learn(&frames);
        tp_readings_note_operator(innermost);
    }
    if (!tp_open_records_push(&state->open, record, innermost, frames.count) || sequence.number < 0 ||
        frames.is_compiling)
        return;
    struct tp_scope_chain chain;
    tp_define_scopes(&state->open, &frames, &state->scratch, &chain);
    uint64_t stack = tp_collects(TP_COLLECT_PYTHON) ? tp_python_stack(innermost, &tp_generated_origins) : 0;
    tp_forward_remember(sequence,
                        (struct tp_forward_operator){chain.scope, stack, chain.module_scope, chain.module});
}

// The engine's own record, which is open already, also covers the summing of the node's gradients.
static void start_backward_node(struct operator_state *state, const struct tp_torch_record *record)
{
    struct tp_open_record *engine = tp_innermost_record(&state->open);
    if (engine && engine->kind == TP_SCOPE_KIND(BACKWARD_NODE) && !engine->forward.scope)
        engine->forward = tp_forward_operator_of(tp_torch_sequence_of(record));
}

// These are followed in every step: they are few, an optimizer's marks the step, and one can span many steps.
static void start_user_scope(struct operator_state *state, const struct tp_torch_record *record,
                             const tp_py_frame *innermost)
{
    struct tp_model_frames frames;
    tp_find_model_frames(tp_operators_are_on() ? innermost : NULL, &frames);
    // An optimizer may call another one's step, or its base class's.
    const struct tp_open_record *outer = tp_innermost_record(&state->open);
    const char *name = tp_libtorch.name(record);
    bool is_step =
        tp_starts_with(name, "Optimizer.step#") && !(outer && outer->phase == TP_SCOPE_PHASE(OPTIMIZER));
    struct tp_open_record *scope = tp_open_records_push(&state->open, record, innermost, frames.count);
    if (scope && is_step) {
        scope->optimizer =
            (tp_mix(XXH3_64bits(name, strlen(name)), tp_find_optimizer(innermost)) & INT32_MAX) | 1;
        scope->start_ns = tp_now();
    }
}

// The thread's state, or NULL if the record is not to be followed.
static struct tp_thread *thread_for(const struct tp_torch_record *record)
{
    bool is_followed = tp_mode_of(tp_mode_word()) != TP_MODE_OFF && !tp_libtorch.is_async(record);
    struct tp_thread *thread = is_followed ? tp_thread() : NULL;
    return thread && !state_of(thread)->busy ? thread : NULL;
}

static void on_start(const struct tp_torch_record *record)
{
    int saved_errno = errno;
    enum tp_torch_record_kind kind = tp_torch_kind_of(record);
    if (kind == TP_TORCH_FUNCTION)
        tp_operators_note_operator();
    struct tp_thread *thread = thread_for(record);
    if (thread) {
        struct operator_state *state = state_of(thread);
        state->busy = true;
        const tp_py_frame *innermost = tp_python_frames_begin(thread);
        switch (kind) {
        case TP_TORCH_FUNCTION:
            start_operator(state, record, innermost);
            break;
        case TP_TORCH_BACKWARD_NODE:
            start_backward_node(state, record);
            break;
        case TP_TORCH_USER_SCOPE:
            start_user_scope(state, record, innermost);
            break;
        }
        tp_python_frames_end(thread);
        state->busy = false;
    }
    errno = saved_errno;
}

TP_TORCH_START_CALLBACK(tp_operators_start_callback, on_start);

static void on_end(const struct tp_torch_record *record)
{
    int saved_errno = errno;
    struct tp_thread *thread = tp_torch_kind_of(record) != TP_TORCH_BACKWARD_NODE ? thread_for(record) : NULL;
    struct tp_open_record ended =
        thread ? tp_open_records_end(&state_of(thread)->open, record) : (struct tp_open_record){0};
    if (ended.optimizer)
        tp_mark_step(thread, (struct tp_step_record){.kind = TP_MARK_KIND(OPTIMIZER),
                                                     .key = ended.optimizer,
                                                     .start_ns = ended.start_ns,
                                                     .end_ns = tp_now()});
    errno = saved_errno;
}

void tp_operators_attach(void)
{
    // Set during a search, and for good after one that was final. No thread waits here: the one that searches
    // may itself be waiting in dlopen, for a library whose start needs the GIL.
    static atomic_bool is_taken;
    if (!tp_collects(TP_COLLECT_OPS) || tp_load_relaxed(&is_taken) || atomic_exchange(&is_taken, true))
        return;
    enum tp_libtorch_search search = tp_libtorch_find();
    if (search == TP_LIBTORCH_NOT_LOADED)
        atomic_store(&is_taken, false);
    if (search != TP_LIBTORCH_FOUND)
        return;
    tp_torch_flags_find();
    tp_libtorch_add_callback(tp_operators_start_callback, on_end, 1U << TP_TORCH_USER_SCOPE, false);
    tp_operators_take_callback(tp_libtorch_add_callback(
        tp_operators_start_callback, on_end, 1U << TP_TORCH_FUNCTION | 1U << TP_TORCH_BACKWARD_NODE, true));
}

static void define_scopes(struct tp_thread *thread, struct tp_scope_chain *chain)
{
    struct tp_model_frames frames;
    tp_find_model_frames(tp_python_frames_begin(thread), &frames);
    // A compiled function may call no operator at all, and Triton's launchers are a safe place for the GIL
    // too.
    if (frames.count && tp_triton_is_launcher(frames.innermost) && !frames.is_compiling)
        learn(&frames);
    tp_define_scopes(&state_of(thread)->open, &frames, &state_of(thread)->scratch, chain);
    tp_python_frames_end(thread);
}

uint64_t tp_current_scope(struct tp_thread *thread)
{
    if (!tp_operators_are_on())
        return 0;
    struct tp_scope_chain chain;
    define_scopes(thread, &chain);
    return chain.scope;
}

// Returns the launch's place, as in tp_sampled_launch.
__attribute__((noinline)) static uint64_t add_scopes(struct tp_thread *thread,
                                                     struct tp_launch_record *record)
{
    struct tp_scope_chain chain;
    define_scopes(thread, &chain);
    struct tp_bytes *launched = &state_of(thread)->launched_calls;
    unsigned shared = 0;
    while (shared < chain.length && shared < launched->size / sizeof *chain.calls &&
           ((const uint64_t *)launched->data)[shared] == chain.calls[shared])
        shared++;
    tp_bytes_clear(launched);
    tp_bytes_append(launched, chain.calls, chain.length * sizeof *chain.calls);
    record->scope = chain.scope;
    record->scopes_entered = chain.scope ? chain.length - shared : 0;
    return tp_mix(chain.module_scope, chain.forward_stack);
}

void tp_operators_add_scopes(struct tp_thread *thread, struct tp_launch_record *record)
{
    uint64_t place = tp_operators_are_on() ? add_scopes(thread, record) : 0;
    // A replay needs no sample, since its nodes have their scopes.
    if (record->outcome == TP_OUTCOME_LAUNCHED && record->site.kernel && record->correlation)
        tp_operators_note_launch((struct tp_sampled_launch){
            // Not the native stack: PyTorch dispatches along another path while the callbacks are on, so
            // every site would look new as soon as they go off.
            .site = record->site.kernel ^ (record->site.python_stack >> 1),
            .place = place,
            .weight = record->window.weight > 1 ? (uint32_t)record->window.weight : 1});
}
