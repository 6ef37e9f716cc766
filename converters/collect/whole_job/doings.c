#include "converters/collect/whole_job/doings.h"

#include "converters/knowledge/activities.h"
#include "converters/knowledge/start_up.h"
#include "converters/steps/points.h"
#include "converters/trace/stacks.h"

#define THREAD_STATE(name) TPAGENT__THREAD_STATE__THREAD_STATE_##name

enum {
    MOST_WAITS = 16 << 10,
};

struct tp_frame_doings {
    bool is_known;
    bool runs_model;
    bool evaluates;
    const char *start_up;
};

struct tp_stack_doings {
    bool is_known;
    bool is_noted_wait;
    bool in_model;
    bool saves;
    bool waits_for_input;
    bool waits_for_gpu;
    bool in_collective;
    const char *start_up;
    const char *evaluator;
};

static struct tp_frame_doings doings_in(struct tp_doings *doings, const struct tp_location *frame)
{
    while (doings->frames.count <= frame->facts->id)
        TP_APPEND(doings->frames);
    struct tp_frame_doings *own = &doings->frames.items[frame->facts->id];
    if (!own->is_known)
        *own = (struct tp_frame_doings){.is_known = true,
                                        .runs_model = tp_location_sign(TP_FRAME_MODEL_CALL, frame) ||
                                                      tp_location_sign(TP_FRAME_OPTIMIZER, frame) ||
                                                      tp_location_sign(TP_FRAME_BACKWARD_CALL, frame),
                                        .evaluates = tp_location_sign(TP_FRAME_EVALUATION, frame),
                                        .start_up =
                                            tp_start_up_activity(frame->facts->file, frame->facts->function)};
    return *own;
}

static struct tp_stack_doings *slot_of(struct tp_doings *doings, const struct tp_stack *stack)
{
    while (doings->stacks.count <= stack->facts->id)
        TP_APPEND(doings->stacks);
    return &doings->stacks.items[stack->facts->id];
}

static const struct tp_stack_doings *doings_of(struct tp_doings *doings, const struct tp_stack *stack)
{
    struct tp_stack_doings *own = slot_of(doings, stack);
    if (own->is_known || !stack->depth)
        return own;
    own->is_known = true;
    for (size_t i = 0; i < stack->depth; i++) {
        struct tp_frame_doings frame = doings_in(doings, stack->locations[i]);
        own->start_up = frame.start_up ? frame.start_up : own->start_up;
        own->in_model |= frame.runs_model;
        if (!own->in_model && frame.evaluates)
            own->evaluator = tp_names_text(doings->causes.names, stack->locations[i]->facts->function);
    }
    const struct tp_location *innermost = stack->locations[stack->depth - 1];
    const char *activity = tp_cause_index_stack(&doings->causes, stack, NULL).activity;
    own->saves = activity && strcmp(activity, TP_SAVING) == 0;
    own->waits_for_input = !own->in_model && tp_waits_for_input(stack);
    own->waits_for_gpu = tp_is_gpu_wait_line(innermost->facts->source);
    own->in_collective = tp_location_sign(TP_FRAME_COLLECTIVE, innermost);
    return own;
}

static struct tp_key in_start_up(struct tp_doings *doings, const struct tp_host_sample *sample)
{
    const struct tp_stack *stack = sample->stack;
    struct tp_stack_facts facts = tp_cause_index_stack(&doings->causes, stack, NULL);
    const char *activity = doings_of(doings, stack)->start_up;
    // Imports and compilers make so many objects that collecting is a part of their work.
    if (sample->state == THREAD_STATE(COLLECTING_GARBAGE) &&
        !(activity && (tp_is_compiling(activity) || strcmp(activity, TP_IMPORTS) == 0)))
        return (struct tp_key){.cause = TP_CAUSE_GARBAGE_COLLECTION, .stack = facts.path};
    bool runs_model = activity ? strcmp(activity, TP_WARMING_UP) == 0 : doings_of(doings, stack)->in_model;
    if ((!activity || runs_model) &&
        tp_periods_meeting(&doings->captures, sample->time_ns, sample->time_ns + 1))
        activity = TP_CAPTURING;
    activity = activity ? activity : runs_model ? TP_WARMING_UP : facts.activity;
    return (struct tp_key){.cause = TP_CAUSE_HOST_CODE, .activity = activity, .stack = facts.path};
}

static struct tp_key with_purpose(struct tp_doings *doings, struct tp_key key, const struct tp_stack *stack)
{
    const struct tp_stack_doings *own = doings_of(doings, stack);
    key.phase = own->in_model ? TP_PHASE_FORWARD : TP_PHASE_UNKNOWN;
    if (own->saves)
        return (struct tp_key){.part = TP_PART_CHECKPOINT,
                               .cause = TP_CAUSE_HOST_CODE,
                               .activity = TP_SAVING,
                               .stack = tp_cause_index_stack(&doings->causes, stack, NULL).path};
    key.scope = own->evaluator;
    return key;
}

struct tp_key tp_doing_at_sample(struct tp_doings *doings, const struct tp_host_sample *sample,
                                 bool starts_up)
{
    if (starts_up)
        return in_start_up(doings, sample);
    struct tp_key key = with_purpose(doings, tp_describe_sample(&doings->causes, sample), sample->stack);
    if (key.part || key.cause != TP_CAUSE_HOST_CODE || sample->state != THREAD_STATE(OUTSIDE_GIL))
        return key;
    if (key.activity && strcmp(key.activity, TP_JAX_WAITING) == 0)
        key.cause = TP_CAUSE_WAIT;
    else if (doings_of(doings, sample->stack)->in_collective)
        key.cause = TP_CAUSE_COMMUNICATION;
    else if (doings_of(doings, sample->stack)->waits_for_input)
        key.part = TP_PART_NO_WORK;
    return key;
}

struct tp_key tp_doing_in_flight(struct tp_doings *doings, const struct tp_host_sample *sample,
                                 bool starts_up)
{
    struct tp_key key = tp_doing_at_sample(doings, sample, starts_up);
    if (starts_up || key.part == TP_PART_CHECKPOINT || key.cause != TP_CAUSE_HOST_CODE ||
        sample->state != THREAD_STATE(OUTSIDE_GIL))
        return key;
    uint64_t hash = tp_cause_index_stack(&doings->causes, sample->stack, NULL).hash;
    key.detail = tp_map_get(&doings->waits, &hash, sizeof hash);
    if (key.detail || doings_of(doings, sample->stack)->waits_for_gpu) {
        key.cause = TP_CAUSE_WAIT;
        key.part = 0;
    }
    return key;
}

static struct tp_key call_in_start_up(struct tp_doings *doings, struct tp_key call, struct tp_stack *python)
{
    struct tp_key key = python ? in_start_up(doings, &(struct tp_host_sample){.stack = python})
                               : (struct tp_key){.cause = TP_CAUSE_HOST_CODE, .stack = call.stack};
    bool is_plain = !key.activity || strcmp(key.activity, TP_WARMING_UP) == 0;
    if (call.detail && strcmp(call.detail, TP_CREATING_CONTEXT) == 0)
        key.activity = TP_CREATING_CONTEXT;
    else if (call.detail && strcmp(call.detail, TP_CUDNN_SEARCHING) == 0)
        key.activity = TP_AUTOTUNING;
    else if (call.cause == TP_CAUSE_LOADING && is_plain)
        key.activity = TP_LOADING_KERNELS;
    else if (!key.activity)
        key = call;
    return key;
}

struct tp_key tp_doing_in_call(struct tp_doings *doings, uint32_t cause, struct tp_stack *python,
                               bool starts_up)
{
    struct tp_key key = *tp_cause_at(&doings->causes, cause);
    python = python && python->depth ? python : NULL;
    if (starts_up)
        return call_in_start_up(doings, key, python);
    return python ? with_purpose(doings, key, python) : key;
}

void tp_doings_note_call(struct tp_doings *doings, const struct tp_timed_call *call)
{
    const struct tp_stack *stack = call->site->python_stack;
    Tpagent__Api api = call->site->facts->api;
    if (!stack || api < TPAGENT__API__API_STREAM_SYNCHRONIZE || api > TPAGENT__API__API_COPY ||
        slot_of(doings, stack)->is_noted_wait || doings->waits.entries.count >= MOST_WAITS)
        return;
    slot_of(doings, stack)->is_noted_wait = true;
    uint64_t hash = tp_cause_index_stack(&doings->causes, stack, NULL).hash;
    tp_map_put(&doings->waits, &hash, sizeof hash)->value =
        (void *)tp_names_text(doings->causes.names, call->site->facts->call);
}

void tp_doings_end_segment(struct tp_doings *doings)
{
    tp_cause_index_end_segment(&doings->causes);
    doings->stacks.count = doings->frames.count = 0;
}

void tp_doings_release(struct tp_doings *doings)
{
    tp_cause_index_release(&doings->causes);
    tp_map_release(&doings->waits);
    free(doings->stacks.items);
    free(doings->frames.items);
    free(doings->captures.list.items);
}
